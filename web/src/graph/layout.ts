import dagre from "@dagrejs/dagre";
import type { Edge, Node } from "@xyflow/react";
import type { Graph, GraphEdge, GraphNode, Mark } from "./model";

export type CardNode = Node<{ node: GraphNode; mark?: Mark }, "card">;
export type Wire = Edge<{ edge: GraphEdge; via: Point[] }, "wire">;
export interface Point {
  x: number;
  y: number;
}

/** The handle of a node's normal end. Exits are handles by their own names. */
export const END = ".";

const WIDTH = 188;
const HEAD = 52;
const EXITS = 26;
const PADDING = 18;

interface Placed {
  nodes: CardNode[];
  edges: Wire[];
  width: number;
  height: number;
}

/** Its normal end is none of its exits, and so needs a place beside them. */
export const endsPlainly = ({ type, exits }: GraphNode) =>
  exits.length > 0 && !["approval", "branch", "classify"].includes(type);

const shifted = ({ x, y }: Point, by: Point) => ({ x: x + by.x, y: y + by.y });

function size(node: GraphNode, body: Placed | undefined) {
  const exits = node.exits.reduce((width, exit) => width + 20 + exit.length * 6.4, endsPlainly(node) ? 58 : 12);
  return {
    width: Math.max(WIDTH, exits, body ? body.width + 2 * PADDING : 0),
    height: HEAD + (node.exits.length ? EXITS : 0) + (body ? Math.max(body.height, HEAD) + 2 * PADDING : 0),
  };
}

/** Keeps the targets of a node's exits in the order of those exits, so that their wires do not cross. */
function exitOrder({ nodes, edges }: Graph) {
  return nodes.flatMap(({ name, exits }) => {
    const targets = [null, ...exits].flatMap(
      (exit) => edges.find((edge) => edge.source === name && edge.exit === exit)?.target ?? [],
    );
    return [...new Set(targets)].flatMap((right, at, all) => (at ? [{ left: all[at - 1]!, right }] : []));
  });
}

/** Lays a graph out from top to bottom, each body inside its node. Ids are paths, and parents come first. */
export function layout(graph: Graph, parentId?: string): Placed {
  const path = (name: string) => (parentId ? `${parentId}.${name}` : name);
  const bodies = new Map(
    graph.nodes.map((node) => [node.name, node.body ? layout(node.body, path(node.name)) : undefined]),
  );
  const drawn = new dagre.graphlib.Graph().setGraph({ nodesep: 20, ranksep: 44, edgesep: 16 });
  for (const node of graph.nodes) drawn.setNode(node.name, size(node, bodies.get(node.name)));
  const edges = graph.edges.filter(({ source, target }) => bodies.has(source) && bodies.has(target));
  for (const edge of edges) drawn.setEdge(edge.source, edge.target, {});
  if (graph.nodes.length) dagre.layout(drawn, { constraints: exitOrder({ ...graph, edges }) });

  const inset = parentId ? { x: PADDING, y: HEAD + PADDING } : { x: 0, y: 0 };
  const placed: Placed = { nodes: [], edges: [], width: drawn.graph().width ?? 0, height: drawn.graph().height ?? 0 };
  for (const edge of edges) {
    // A wire that passes other nodes bends where dagre made room for it.
    const bends: Point[] = drawn.edge(edge.source, edge.target).points.slice(1, -1);
    placed.edges.push({
      id: `${path(edge.source)}:${edge.exit ?? ""}>${edge.target}`,
      type: "wire",
      source: path(edge.source),
      sourceHandle: edge.exit ?? END,
      target: path(edge.target),
      data: { edge, via: bends.length > 1 ? bends.map((point) => shifted(point, inset)) : [] },
    });
  }
  for (const node of graph.nodes) {
    const { x, y, width, height } = drawn.node(node.name);
    const position = shifted({ x: x - width / 2, y: y - height / 2 }, inset);
    placed.nodes.push({
      id: path(node.name),
      type: "card",
      parentId,
      position,
      width,
      height,
      data: { node },
      ariaLabel: `${node.name}, ${node.type}`,
    });
    const body = bodies.get(node.name);
    placed.nodes.push(...(body?.nodes ?? []));
    for (const wire of body?.edges ?? []) {
      placed.edges.push({
        ...wire,
        data: { ...wire.data!, via: wire.data!.via.map((point) => shifted(point, position)) },
      });
    }
  }
  return placed;
}
