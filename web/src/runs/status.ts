import type { Schemas } from "../api/client";
import type { Status } from "../design/Badge";

type Run = Schemas["Run"];

export const isOpen = ({ status }: Run) => status === "running" || status === "waiting";

export const statusOf = (run: Run): Status => (run.paused && isOpen(run) ? "paused" : run.status);

export const secondsOf = (run: Run, now: number) =>
  Math.max(0, (isOpen(run) ? now : Date.parse(run.updated_at)) - Date.parse(run.started_at)) / 1000;
