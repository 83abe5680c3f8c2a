import { Ban, Check, CircleSlash, Clock, LoaderCircle, type LucideIcon, Pause, X } from "lucide-react";
import type { ReactNode } from "react";
import type { Tone } from "./tone";

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return (
    <span className="badge" data-tone={tone}>
      {children}
    </span>
  );
}

/** How the states of runs and of steps look. */
export const STATUS = {
  running: { tone: "accent", icon: LoaderCircle, word: "Running" },
  waiting: { tone: "warn", icon: Clock, word: "Waiting" },
  paused: { tone: "warn", icon: Pause, word: "Paused" },
  completed: { tone: "good", icon: Check, word: "Completed" },
  failed: { tone: "bad", icon: X, word: "Failed" },
  cancelled: { tone: "neutral", icon: Ban, word: "Cancelled" },
  stopped: { tone: "neutral", icon: Ban, word: "Stopped" },
  skipped: { tone: "neutral", icon: CircleSlash, word: "Skipped" },
} satisfies Record<string, { tone: Tone; icon: LucideIcon; word: string }>;

export type Status = keyof typeof STATUS;

export function StatusIcon({ status }: { status: Status }) {
  const { tone, icon: Icon, word } = STATUS[status];
  return (
    <Icon className={status === "running" ? "toned spin" : "toned"} data-tone={tone} role="img" aria-label={word} />
  );
}

export function StatusBadge({ status }: { status: Status }) {
  const { tone, icon: Icon, word } = STATUS[status];
  return (
    <Badge tone={tone}>
      <Icon className={status === "running" ? "spin" : undefined} />
      {word}
    </Badge>
  );
}
