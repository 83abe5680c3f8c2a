import {
  BookOpen,
  Bot,
  Box,
  Braces,
  Code,
  Database,
  Globe,
  Hourglass,
  Layers,
  type LucideIcon,
  Merge,
  MessageCircleQuestionMark,
  MessageSquare,
  Repeat,
  Sparkles,
  Split,
  Tags,
  UserCheck,
  Workflow,
  Wrench,
} from "lucide-react";
import type { Tone } from "../design/tone";

const KINDS: Record<string, [LucideIcon, Tone]> = {
  llm: [Sparkles, "violet"],
  agent: [Bot, "violet"],
  classify: [Tags, "violet"],
  tool: [Wrench, "teal"],
  http: [Globe, "teal"],
  code: [Code, "teal"],
  retrieve: [BookOpen, "good"],
  memory: [Database, "good"],
  approval: [UserCheck, "warn"],
  ask: [MessageCircleQuestionMark, "warn"],
  say: [MessageSquare, "warn"],
  wait: [Hourglass, "warn"],
  branch: [Split, "accent"],
  join: [Merge, "accent"],
  loop: [Repeat, "accent"],
  map: [Layers, "accent"],
  flow: [Workflow, "accent"],
  value: [Braces, "neutral"],
};

export function KindIcon({ type, bare }: { type: string; bare?: boolean }) {
  const [Icon, tone] = KINDS[type] ?? [Box, "neutral"];
  return (
    <span className={bare ? "toned row" : "tile"} data-tone={tone} title={type}>
      <Icon />
    </span>
  );
}
