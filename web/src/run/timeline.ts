import type { Schemas } from "../api/client";
import type { Status } from "../design/Badge";

export type Brief = Schemas["Brief"];

/** `begin`, `end` and `waits` are places in the list of events. */
export interface Step {
  id: string;
  /** The id without its parent's: `3.summary`. */
  label: string;
  /** The path of its node in the graph. */
  path: string;
  type?: string;
  depth: number;
  children: Step[];
  begin: number;
  end?: number;
  ending?: Status;
  waits: { from: number; to?: number }[];
  /** The event that ended it. */
  facts: Partial<Brief>;
  /** What its latest model call has streamed. */
  text: string;
  call?: string | null;
  /** How many retries, requests, decisions and warnings it has had. */
  notes: number;
}

const ENDINGS: Record<string, Status> = {
  step_finished: "completed",
  step_failed: "failed",
  step_stopped: "stopped",
  step_skipped: "skipped",
};
const WAITS = ["request_opened", "sleeping", "listening"];
const HOLDERS = ["map", "loop", "flow"];
/** A week of waiting would otherwise squeeze every call into one pixel. */
const IDLE_SECONDS = 0.5;

/** A run's history, built up one update at a time. It only grows, so any earlier moment can be read from it. */
export class Timeline {
  readonly events: Brief[] = [];
  /** For each event, in seconds: when it was, and where it lies on an axis with idle time cut short. */
  readonly times: number[] = [];
  readonly offsets: number[] = [];
  readonly steps = new Map<string, Step>();
  readonly roots: Step[] = [];
  private readonly busy = new Set<Step>();

  take(update: Brief) {
    if (update.seq != null) this.log(update);
    const step = update.step ? this.stepOf(update) : undefined;
    if (!step) return;
    const at = this.events.length - 1;
    if (update.kind === "text") {
      step.text = (update.call === step.call && update.offset ? step.text : "") + update.text;
      step.call = update.call;
    } else if (update.kind in ENDINGS) {
      Object.assign(step, { end: at, ending: ENDINGS[update.kind], facts: update });
      this.busy.delete(step);
    } else if (update.kind !== "step_started") {
      step.notes++;
      if (update.kind === "retry" && update.call === step.call) step.text = "";
      if (WAITS.includes(update.kind)) {
        step.waits.push({ from: at });
        this.busy.delete(step);
      } else if (update.kind === "request_closed" && step.end === undefined) {
        const wait = step.waits.find(({ to }) => to === undefined);
        if (wait) wait.to = at;
        this.busy.add(step);
      }
    }
  }

  /** Where on the axis this time lies, if it is after the last event. */
  offsetAt(time: number) {
    const gap = Math.max(0, time - (this.times.at(-1) ?? time));
    return (this.offsets.at(-1) ?? 0) + (this.busy.size ? gap : Math.min(gap, IDLE_SECONDS));
  }

  private log(event: Brief) {
    const time = event.at ?? this.times.at(-1) ?? 0;
    this.offsets.push(this.offsetAt(time));
    this.times.push(time);
    this.events.push(event);
  }

  private stepOf({ kind, step: id, type }: Brief) {
    const known = this.steps.get(id!);
    if (known || !(kind === "step_started" || kind in ENDINGS)) return known;
    const parent = this.around(id!);
    const name = id!.slice(id!.lastIndexOf(".") + 1);
    const step: Step = {
      id: id!,
      label: parent ? id!.slice(parent.id.length + 1) : id!,
      path: parent ? `${parent.path}.${name}` : name,
      type: type ?? undefined,
      depth: parent ? parent.depth + 1 : 0,
      children: [],
      begin: this.events.length - 1,
      waits: [],
      facts: {},
      text: "",
      notes: 0,
    };
    this.steps.set(step.id, step);
    (parent?.children ?? this.roots).push(step);
    if (!HOLDERS.includes(step.type ?? "")) this.busy.add(step);
    return step;
  }

  /** The event of a skipped step names no parent, but its id starts with the parent's. */
  private around(id: string) {
    for (let at = id.length - 1; at > 0; at--) {
      const parent = (id[at] === "." || id[at] === ":") && this.steps.get(id.slice(0, at));
      if (parent) return parent;
    }
  }
}

/** How a step that has begun stood once the event at `cursor` had happened. */
export function statusAt(step: Step, cursor: number): Status {
  if (step.end !== undefined && step.end <= cursor) return step.ending!;
  return step.waits.some(({ from, to = Infinity }) => from <= cursor && cursor < to) ? "waiting" : "running";
}
