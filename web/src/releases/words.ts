import type { Schemas } from "../api/client";
import type { Tone } from "../design/tone";

export type Release = Schemas["Release"];
export type Change = Schemas["Change"];
export type Version = Release["versions"][number];

export const STATES: Record<Version["state"], [string, Tone]> = {
  current: ["Current", "good"],
  canary: ["Canary", "violet"],
  retired: ["Retired", "neutral"],
  rolled_back: ["Rolled back", "warn"],
  refused: ["Refused", "bad"],
  undeployed: ["Never deployed", "neutral"],
};

export const VERDICTS: Record<Schemas["GateReport"]["verdict"], [string, Tone]> = {
  passed: ["Gate passed", "good"],
  unjudged: ["Gate could not judge", "warn"],
  refused: ["Gate refused", "bad"],
};

export const FINDINGS: Record<Schemas["Finding"]["kind"], [string, Tone]> = {
  fails: ["Fails now", "bad"],
  approvals: ["Fewer approvals", "bad"],
  write: ["A write differs", "bad"],
  unjudged: ["Not judged", "warn"],
  changed: ["Changed", "neutral"],
};

export const ACTIONS: Record<Change["action"], string> = {
  deployed: "Deployed",
  canary: "Started a canary of",
  widened: "Changed the share of",
  promoted: "Promoted",
  rolled_back: "Rolled back to",
  refused: "Tried to deploy",
  checked: "Checked",
  unchanged: "Nothing to do for",
};

export const releasePath = (flow: string) => `/releases/${encodeURIComponent(flow)}`;
