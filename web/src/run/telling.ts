import { duration, moment, sentence } from "../design/format";
import type { Tone } from "../design/tone";
import type { Update } from "./timeline";

/** An event in words, without the name of its step. */
export function tell({ kind, attempt, text, facts = {} }: Update): string {
  const by = facts.by ? ` by ${facts.by}` : "";
  switch (kind) {
    case "retry":
      return `Attempt ${attempt} failed; again after ${duration(facts.delay as number)}. ${text}`;
    case "warning":
      return String(facts.message);
    case "request_opened":
      return `Asked: ${(facts.state as { title: string }).title}`;
    case "request_changed":
      return facts.event === "escalated" ? "Escalated" : facts.event ? "Reminder due" : "Vote counted";
    case "request_closed":
      return `Request closed: ${facts.outcome}`;
    case "request_carried":
      return "The earlier decision stands";
    case "decision":
      if (facts.refused) return `A decision${by} was refused. ${facts.reason}`;
      return `${sentence(String(facts.decision))}${by}${facts.comment ? `: ${facts.comment}` : ""}`;
    case "sleeping":
      return `Sleeps until ${moment((facts.until as number) * 1000)}`;
    case "listening":
      return `Waits for the event ${facts.event}`;
    case "call":
      return `${sentence(String(facts.type))} call ${facts.error ? "failed" : "returned"}`;
    case "run_ended":
      return `Run ${facts.status}`;
    default:
      return sentence(kind.replace(/^step_/, "")) + by;
  }
}

export const toneOf = ({ kind, facts }: Update): Tone => (kind === "retry" || kind === "warning" || facts?.refused ? "warn" : "neutral");
