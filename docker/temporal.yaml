# Temporal's dynamic settings.

# A worker takes a call's activity in the reply to its own workflow task, without a trip through the queue.
system.enableActivityEagerExecution:
  - value: true
history.transferProcessorMaxPollRPS:
  - value: 1000

# No timer or retry can fire sooner than this shift, which is a second by default.
history.timerProcessorMaxTimeShift:
  - value: 100ms

# A frozen worker's open polls swallow tasks until its connection is dropped, by default after 70 s.
frontend.keepAliveTime:
  - value: 1s
frontend.keepAliveTimeout:
  - value: 2s

# Bounds the wait after a workflow task is lost again and again.
history.workflowTaskRetryMaxInterval:
  - value: 20s
