import { END, endsPlainly } from "../graph/layout";
import type { Graph } from "../graph/model";

/** Where a new node goes: in which body, and after which `node` or `node.exit` of it. */
export interface Spot {
  body: string[];
  after?: string;
}

export const wireOf = (node: string, exit?: string | null) => (exit && exit !== END ? `${node}.${exit}` : node);

export const bodyAt = (drawing: Graph, body: string[]) =>
  body.reduce<Graph | null | undefined>(
    (graph, name) => graph?.nodes.find((node) => node.name === name)?.body,
    drawing,
  );

/** The path of each body, the flow's own first. */
export const bodiesOf = ({ nodes }: Graph, path: string[] = []): string[][] => [
  path,
  ...nodes.flatMap(({ name, body }) => (body ? bodiesOf(body, [...path, name]) : [])),
];

/** The natural place after a node: its empty body, the first of its choices that leads nowhere, or its end. */
export function nextWire(drawing: Graph, path: string[]): Spot {
  const body = path.slice(0, -1);
  const graph = bodyAt(drawing, body);
  const node = graph?.nodes.find(({ name }) => name === path.at(-1));
  if (!graph || !node) return { body: [] };
  if (node.body?.nodes.length === 0) return { body: path };
  const free = node.exits.filter(
    (exit) => !graph.edges.some((edge) => edge.source === node.name && edge.exit === exit),
  );
  return { body, after: wireOf(node.name, endsPlainly(node) ? null : (free[0] ?? node.exits[0])) };
}

/** What lies under a point of the board. */
export function nodeAt(x: number, y: number) {
  const element = document.elementFromPoint(x, y);
  const card = element?.closest<HTMLElement>("[data-node]");
  return {
    path: card?.dataset.node?.split(".") ?? [],
    exit: element?.closest(".node-exits > span")?.querySelector<HTMLElement>("[data-handleid]")?.dataset.handleid,
    inBody: element === card && card?.classList.contains("holder"),
    onBoard: Boolean(element?.closest(".board")),
  };
}

export function spotAt(drawing: Graph, x: number, y: number): Spot {
  const { path, exit, inBody } = nodeAt(x, y);
  if (inBody) return { body: path };
  return exit ? { body: path.slice(0, -1), after: wireOf(path.at(-1)!, exit) } : nextWire(drawing, path);
}
