"""Run Perdure and its peers in turns, and print the medians as Markdown."""

import argparse
import signal
import sys
from pathlib import Path

from benchmarks import recovery, report
from benchmarks.contestants import CONTESTANTS
from benchmarks.trial import run_trial
from benchmarks.workloads import WORKLOADS

EVERYTHING = [*WORKLOADS, "kill"]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--workloads", nargs="+", choices=EVERYTHING, default=EVERYTHING)
parser.add_argument("--systems", nargs="+", choices=CONTESTANTS, default=list(CONTESTANTS))
parser.add_argument("--rounds", type=int, help="by default, from 1 to 7 according to the workload")
parser.add_argument("--lean", action="store_true", help="give the peers the cheapest way to use the openai client")
parser.add_argument("--chart", type=Path, metavar="FILE.png")
options = parser.parse_args()
# So that the servers are stopped on the way out.
signal.signal(signal.SIGTERM, signal.default_int_handler)

results: report.Results = {}
for workload in filter(WORKLOADS.__contains__, options.workloads):
    names = [name for name in WORKLOADS[workload].contestants if name in options.systems]
    for name in names * (options.rounds or WORKLOADS[workload].rounds):
        trial = run_trial(name, workload, lean=options.lean)
        results.setdefault(workload, {}).setdefault(name, []).append(trial)
        cpu = ", ".join(f"{part} {used / WORKLOADS[workload].steps * 1000:.2f}" for part, used in trial.cpu.items())
        print(f"{workload}, {name}: {trial.seconds:.2f} s. CPU in ms a call: {cpu}", file=sys.stderr)

print(*report.table(results), sep="\n")
if "kill" in options.workloads:
    print("", *recovery.table(options.rounds or 2), sep="\n")
if options.chart:
    report.draw(results, options.chart)
