import type { Schemas } from "../api/client";
import type { Graph, GraphEdge, Marks } from "../graph/model";
import { locate } from "../graph/program";

const byName = (graph?: Graph | null) => new Map(graph?.nodes.map((node) => [node.name, node]));

/** The newer graph, with the nodes that it has lost still in their places, and each node marked by what became of it. */
export function merge(
  before: Schemas["FlowVersion"],
  after: Schemas["FlowVersion"],
  differences: Schemas["Difference"][],
) {
  const marks: Marks = {};
  const places: Record<string, string> = {};

  function merged(old: Graph | null | undefined, now: Graph | null | undefined, prefix: string): Graph {
    const [was, is] = [byName(old), byName(now)];
    const nodes = [...new Map([...was, ...is])].map(([name, node]) => {
      const [path, earlier, later] = [prefix + name, was.get(name), is.get(name)];
      const place = (places[path] = locate(later ? after : before, path).place);
      const changed = differences.some((one) => one.place.startsWith(place) && !one.place.startsWith(`${place}nodes.`));
      marks[path] = !earlier
        ? { tone: "good", badge: "Added" }
        : !later
          ? { tone: "bad", badge: "Removed", faded: true }
          : changed
            ? { tone: "warn", badge: "Changed" }
            : {};
      const body = earlier?.body || later?.body ? merged(earlier?.body, later?.body, `${path}.`) : null;
      return { ...node, body };
    });
    const edges = now?.edges ?? [];
    const lost = (old?.edges ?? []).filter((edge) => !(is.has(edge.source) && is.has(edge.target)));
    // An exit that is gone has no handle to leave by.
    const exitOf = ({ source, exit }: GraphEdge) =>
      exit && (is.get(source) ?? was.get(source))!.exits.includes(exit) ? exit : null;
    return { nodes, edges: [...edges, ...lost.map((edge) => ({ ...edge, exit: exitOf(edge), soft: true }))] };
  }

  return { graph: merged(before.drawing, after.drawing, ""), marks, places };
}
