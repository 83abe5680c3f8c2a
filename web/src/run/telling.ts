import { moment, sentence } from "../design/format";

/** An event in words, without the name of its step. The feed's events have fewer facts than a step's own. */
export function tell(kind: string, facts: Record<string, unknown>): string {
  const by = facts.by ? ` by ${facts.by}` : "";
  switch (kind) {
    case "retry":
      return `Attempt ${facts.attempt} failed. ${facts.message ?? facts.text ?? ""}`;
    case "warning":
      return String(facts.message);
    case "request_opened":
      return facts.state ? `Asked: ${(facts.state as { title: string }).title}` : "Asked a person";
    case "request_changed":
      return facts.event === "escalated" ? "Escalated" : facts.event ? "Reminder due" : "Request updated";
    case "request_closed":
      return `Request closed: ${facts.outcome}`;
    case "request_carried":
      return "The earlier decision stands";
    case "decision":
      if (facts.refused) return `A decision${by} was refused. ${facts.reason ?? ""}`;
      return `${sentence(String(facts.decision))}${by}${facts.comment ? `: ${facts.comment}` : ""}`;
    case "sleeping":
      return facts.until ? `Sleeps until ${moment((facts.until as number) * 1000)}` : "Sleeps";
    case "listening":
      return facts.event ? `Waits for the event ${facts.event}` : "Waits for an event";
    case "call":
      return `${sentence(String(facts.type))} call ${facts.error ? `failed. ${(facts.error as Error).message}` : "returned"}`;
    case "run_ended":
      return `Run ${facts.status}`;
    default:
      return sentence(kind.replace(/^step_/, "")) + by;
  }
}
