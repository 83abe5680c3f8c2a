import type { Status } from "../design/Badge";
import { count, duration } from "../design/format";
import type { Graph, Marks } from "../graph/model";
import { statusAt, type Step, type Timeline } from "./timeline";

/** A node that ran many times shows the first of these that any of its steps has. */
const RANK: Status[] = ["running", "waiting", "failed", "completed", "stopped", "skipped"];

interface Tally {
  step: Step;
  status: Status;
  ran: number;
  exits: Set<string>;
}

/** By node path: the step that best stands for the node at this moment. */
export function tally(timeline: Timeline, cursor: number) {
  const tallies = new Map<string, Tally>();
  for (const step of timeline.steps.values()) {
    if (step.begin > cursor) break;
    const status = statusAt(step, cursor);
    const node = tallies.get(step.path) ?? { step, status, ran: 0, exits: new Set<string>() };
    if (RANK.indexOf(status) <= RANK.indexOf(node.status)) Object.assign(node, { step, status });
    if (status !== "skipped") node.ran++;
    if (status === "failed") node.exits.add("error");
    if (status === "completed") step.facts.exits?.forEach((exit) => node.exits.add(exit));
    tallies.set(step.path, node);
  }
  return tallies;
}

function note({ step, status, ran }: Tally, timeline: Timeline, live: boolean) {
  if (status === "running")
    return live && step.text ? (step.text.length > 20 ? "…" : "") + step.text.slice(-20) : undefined;
  if (status === "failed") return step.facts.error?.message;
  if (status !== "completed" || ran > 1) return undefined;
  if (step.facts.substituted) return `${step.type} · result given`;
  return `${step.type} · ${step.facts.reused ? "reused" : duration(timeline.times[step.end!]! - timeline.times[step.begin]!)}`;
}

export function marksAt(graph: Graph, timeline: Timeline, cursor: number): Marks {
  const [tallies, marks] = [tally(timeline, cursor), {} as Marks];
  const live = cursor === timeline.events.length - 1;
  function paint({ nodes }: Graph, prefix: string) {
    for (const { name, body } of nodes) {
      const node = tallies.get(prefix + name);
      marks[prefix + name] = node
        ? {
            status: node.status,
            exits: [...node.exits],
            faded: node.status === "skipped",
            badge: node.ran > 1 ? `× ${count(node.ran)}` : undefined,
            note: note(node, timeline, live),
          }
        : { faded: true };
      if (body) paint(body, `${prefix}${name}.`);
    }
  }
  paint(graph, "");
  return marks;
}
