import {
  CircleDollarSign,
  CircleQuestionMark,
  type LucideIcon,
  MessageCircleQuestionMark,
  TriangleAlert,
  Undo2,
  UserCheck,
} from "lucide-react";
import type { Schemas } from "../api/client";
import type { Tone } from "../design/tone";

export type Request = Schemas["Request"];

interface Kind {
  name: string;
  icon: LucideIcon;
  tone: Tone;
  /** What its `data` is, and what its form asks for. */
  data: string;
  form?: string;
}

export const KINDS: Record<Request["kind"], Kind> = {
  approval: { name: "Approval", icon: UserCheck, tone: "accent", data: "Details" },
  confirm: { name: "Confirmation", icon: CircleQuestionMark, tone: "violet", data: "Details" },
  ask: { name: "Question", icon: MessageCircleQuestionMark, tone: "teal", data: "Details", form: "Your answer" },
  write: {
    name: "Write in doubt",
    icon: TriangleAlert,
    tone: "warn",
    data: "The call in doubt",
    form: "Its result, if it happened",
  },
  undo: { name: "Undo", icon: Undo2, tone: "warn", data: "The call that undoes it" },
  budget: { name: "Budget", icon: CircleDollarSign, tone: "warn", data: "Spent so far", form: "New budget" },
};

/** The words on each choice's button. The first choice of a request is the one that carries the form. */
export const CHOICES: Record<string, string> = {
  approved: "Approve",
  rejected: "Reject",
  answered: "Send answer",
  done: "It happened",
  again: "Call again",
  fail: "Fail the step",
  raised: "Raise budget",
  stop: "Stop the run",
};

export const requestPath = ({ run, id }: Request) => `/inbox?${new URLSearchParams({ run, request: id })}`;
