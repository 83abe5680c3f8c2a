import { useInfiniteQuery } from "@tanstack/react-query";
import { api, got, type Schemas } from "../api/client";
import { Data } from "../design/Data";
import { sentence } from "../design/format";
import { Section } from "../design/layout";
import { More } from "../design/More";
import { Loaded, Notice } from "../design/states";
import { isObject } from "../design/values";
import type { Step } from "./timeline";

const PAGE = 20;

function Message({ message: { role, content, ...rest } }: { message: Record<string, unknown> }) {
  return (
    <Section title={sentence(String(role))}>
      {!!content && <Data value={content} />}
      {Object.keys(rest).length > 0 && <Data value={rest} />}
    </Section>
  );
}

function Exchange({ call: { request, reply, error } }: { call: Schemas["Call"] }) {
  const { messages, ...settings } = isObject(request) ? request : ({} as Record<string, unknown>);
  return (
    <div className="stack">
      {Array.isArray(messages) ? (
        messages.map((message, at) => <Message key={at} message={message} />)
      ) : (
        <Section title="Request">
          <Data value={request} />
        </Section>
      )}
      {error ? (
        <Notice tone="bad">{error}</Notice>
      ) : (
        reply != null && (
          <Section title="Reply">
            <Data value={reply} />
          </Section>
        )
      )}
      {!!messages && Object.keys(settings).length > 0 && (
        <details className="call">
          <summary className="muted">Sent with {Object.keys(settings).join(", ")}</summary>
          <div className="stack">
            <Data value={settings} />
          </div>
        </details>
      )}
    </div>
  );
}

function Calls({ calls }: { calls: Schemas["Call"][] }) {
  if (calls.length < 2) return calls[0] ? <Exchange call={calls[0]} /> : <p className="muted">It made no call.</p>;
  return calls.map((call, at) => (
    <details key={at} className="call">
      <summary>
        <span className="strong">
          {at + 1}. {sentence(call.kind)}
        </span>{" "}
        <span className="muted">
          {isObject(call.request) && typeof call.request.tool === "string" ? call.request.tool : call.id}
          {call.error && " · failed"}
        </span>
      </summary>
      <Exchange call={call} />
    </details>
  ));
}

/** What a step read, or what it sent. The server replays the run to find out, so it is asked only on demand. */
export function StepInput({ run, step, show }: { run: Schemas["Run"]; step: Step; show: "input" | "calls" }) {
  const query = useInfiniteQuery({
    queryKey: ["step input", run.id, run.attempt, step.id, step.end],
    queryFn: ({ pageParam }) =>
      got(
        api.GET("/api/runs/{run}/steps/{step}/input", {
          params: { path: { run: run.id, step: step.id }, query: { offset: pageParam, limit: PAGE } },
        }),
      ),
    initialPageParam: 0,
    getNextPageParam: ({ total }, _, offset) => (offset + PAGE < total ? offset + PAGE : null),
    staleTime: step.end === undefined ? 0 : Infinity,
  });
  return (
    <Loaded query={query}>
      {({ pages }) => {
        if (show === "calls")
          return (
            <>
              <Calls calls={pages.flatMap(({ calls }) => calls).filter(({ kind }) => kind !== "signatures")} />
              <More query={query} />
            </>
          );
        const reads = Object.entries(pages[0]!.reads);
        if (!reads.length) return <p className="muted">It read no values.</p>;
        return reads.map(([name, value]) => (
          <Section key={name} title={name}>
            <Data value={value} />
          </Section>
        ));
      }}
    </Loaded>
  );
}
