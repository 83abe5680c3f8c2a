import type { ReactNode } from "react";
import type { Status } from "../design/Badge";
import type { Tone } from "../design/tone";

export interface GraphNode {
  name: string;
  type: string;
  summary: string;
  exits: string[];
  body?: Graph | null;
}

export interface GraphEdge {
  source: string;
  target: string;
  /** Null for the node's normal end. */
  exit: string | null;
  /** The target runs even when the source is skipped. */
  soft: boolean;
}

/** A flow or a body. Its edges join its own nodes, by name. */
export interface Graph {
  nodes: GraphNode[];
  edges: GraphEdge[];
}

/** What a page paints on a node. */
export interface Mark {
  status?: Status;
  tone?: Tone;
  badge?: ReactNode;
  /** Shown in place of the summary. */
  note?: string;
  /** The exits that it left by. */
  exits?: string[];
  faded?: boolean;
}

/** By path: the names of the nodes around a node, and its own, joined by dots. */
export type Marks = Record<string, Mark>;

export const kindsOf = ({ nodes }: Graph, prefix = ""): Record<string, string> =>
  Object.assign(
    {},
    ...nodes.map(({ name, type, body }) => ({
      [prefix + name]: type,
      ...(body && kindsOf(body, `${prefix}${name}.`)),
    })),
  );
