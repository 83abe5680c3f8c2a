import { Background, Controls, ReactFlow, type ReactFlowProps, useReactFlow, useViewportStore } from "@xyflow/react";
import "@xyflow/react/dist/base.css";
import { useEffect, useMemo } from "react";
import "./graph.css";
import { type CardNode, endsPlainly, layout, type Wire } from "./layout";
import type { Graph, Mark, Marks } from "./model";
import { NodeCard, WirePath } from "./parts";

export const nodeTypes = { card: NodeCard };
export const edgeTypes = { wire: WirePath };
export const FIT = { padding: { x: "24px", top: "24px", bottom: "56px" }, maxZoom: 1 } as const;

interface Props extends ReactFlowProps<CardNode, Wire> {
  graph: Graph;
  marks?: Marks;
  selected?: string | null;
  onPick?: (path: string | null) => void;
}

function wireLook({ data }: Wire, plain: boolean, from: Mark = {}, to: Mark = {}) {
  const { exit, soft } = data!.edge;
  const left = exit ? from.exits?.includes(exit) : from.status === "completed" && !(plain && from.exits?.length);
  const taken = left && to.status && to.status !== "skipped";
  return [
    soft && "soft",
    taken && "taken",
    taken && to.status === "running" && "live",
    (from.faded || to.faded) && "faded",
  ]
    .filter(Boolean)
    .join(" ");
}

function FitOnResize() {
  const { fitView } = useReactFlow();
  const size = useViewportStore(({ width, height }) => `${width}x${height}`);
  useEffect(() => void fitView(FIT), [size, fitView]);
  return null;
}

/** A flow, laid out and read-only. Other props go to React Flow. */
export function FlowGraph({ graph, marks, selected, onPick, children, ...rest }: Props) {
  const placed = useMemo(() => layout(graph), [graph]);
  const nodes = useMemo(
    () =>
      placed.nodes.map((node) => ({
        ...node,
        // Without this React Flow measures the node again, and its wires blink.
        measured: { width: node.width, height: node.height },
        selected: node.id === selected,
        data: { ...node.data, mark: marks?.[node.id] },
      })),
    [placed, marks, selected],
  );
  const plain = useMemo(
    () => new Set(placed.nodes.filter(({ data }) => endsPlainly(data.node)).map(({ id }) => id)),
    [placed],
  );
  const edges = useMemo(
    () =>
      placed.edges
        .map((wire) => ({
          ...wire,
          className: wireLook(wire, plain.has(wire.source), marks?.[wire.source], marks?.[wire.target]),
        }))
        // Where wires overlap, one that was taken lies on top.
        .sort((a, b) => Number(a.className.includes("taken")) - Number(b.className.includes("taken"))),
    [placed, plain, marks],
  );
  return (
    <ReactFlow
      className="graph"
      nodes={nodes}
      edges={edges}
      nodeTypes={nodeTypes}
      edgeTypes={edgeTypes}
      nodesDraggable={false}
      nodesConnectable={false}
      edgesFocusable={false}
      deleteKeyCode={null}
      minZoom={0.1}
      fitView
      fitViewOptions={FIT}
      onNodesChange={(changes) =>
        [...changes].forEach((change) => change.type === "select" && change.selected && onPick?.(change.id))
      }
      onPaneClick={() => onPick?.(null)}
      {...rest}
    >
      <Background gap={18} />
      <Controls showInteractive={false} fitViewOptions={FIT} orientation="horizontal" />
      <FitOnResize />
      {children}
    </ReactFlow>
  );
}
