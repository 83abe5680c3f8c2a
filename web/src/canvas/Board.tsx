import {
  Background,
  Controls,
  EdgeLabelRenderer,
  type EdgeProps,
  type OnConnectEnd,
  ReactFlow,
  useReactFlow,
  useUpdateNodeInternals,
  useViewportStore,
} from "@xyflow/react";
import { X } from "lucide-react";
import { type DragEvent, type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import { plural } from "../design/format";
import { toast } from "../design/toast";
import { FIT, nodeTypes } from "../graph/FlowGraph";
import { layout, type Wire } from "../graph/layout";
import type { Graph, Mark } from "../graph/model";
import { WirePath } from "../graph/parts";
import { type Edit, listOf, placeOf, useOpened, valueAt } from "./draft";
import { useKeys } from "./keys";
import { DRAGGED, Library } from "./Library";
import { bodyAt, nodeAt, type Spot, spotAt, wireOf } from "./wires";

const LEGIBLE = 0.8;
const MENU = { width: 220, height: 340 };

interface Props {
  drawing: Graph;
  selected: string[];
  onPick: (path: string[]) => void;
  onAdd: (type: string, spot: Spot) => void;
  children: ReactNode;
}

const cutting = ({ target, data }: Pick<Wire, "target" | "data">): Edit => ({
  op: "disconnect",
  node: target.split("."),
  wire: wireOf(data!.edge.source, data!.edge.exit),
});

function CuttableWire(props: EdgeProps<Wire>) {
  const { editing } = useOpened();
  const { sourceX, sourceY, targetX, targetY, data } = props;
  const { x, y } = data?.via[data.via.length >> 1] ?? { x: (sourceX + targetX) / 2, y: (sourceY + targetY) / 2 };
  return (
    <>
      <WirePath {...props} />
      {props.selected && (
        <EdgeLabelRenderer>
          <button
            className="cut nopan"
            aria-label="Disconnect"
            style={{ translate: `${x}px ${y}px` }}
            onClick={() => editing.edit(cutting(props))}
          >
            <X />
          </button>
        </EdgeLabelRenderer>
      )}
    </>
  );
}

const edgeTypes = { wire: CuttableWire };

/** The flow, laid out anew after each edit. Positions are never stored, so the file holds nothing for the canvas. */
export function Board({ drawing, selected, onPick, onAdd, children }: Props) {
  const { editing } = useOpened();
  const { problems, data } = editing.use().draft;
  const [wire, pickWire] = useState<string | null>(null);
  const [over, setOver] = useState<Spot | null>(null);
  const [menu, setMenu] = useState<{ spot: Spot; left: number; top: number } | null>(null);
  // Typing changes summaries, which move nothing.
  const shape = JSON.stringify(drawing, (key, value) => (key === "summary" ? undefined : value));
  const placed = useMemo(() => layout(drawing), [shape]);
  const chosen = selected.join(".");

  const nodes = useMemo(() => {
    const aimed = over && [...over.body, ...(over.after?.split(".", 1) ?? [])].join(".");
    return placed.nodes.map((node) => {
      const drawn =
        bodyAt(drawing, node.id.split(".").slice(0, -1))?.nodes.find(({ name }) => name === node.data.node.name) ??
        node.data.node;
      const own = problems.filter((problem) => problem.node.join(".") === node.id);
      const faulty: Mark = own[0]
        ? { tone: "bad", badge: plural(own.length, "problem"), note: own[0].message.replace(/^In `.*`: /, "") }
        : {};
      const mark: Mark =
        node.id === aimed ? { tone: "accent", badge: over!.after ? `After ${over!.after}` : "Inside" } : faulty;
      const measured = { width: node.width, height: node.height };
      const className = drawn.body?.nodes.length === 0 ? "vacant" : undefined;
      return { ...node, measured, className, selected: node.id === chosen, data: { node: drawn, mark } };
    });
  }, [placed, drawing, problems, chosen, over]);

  const edges = useMemo(
    () =>
      placed.edges.map((edge) => {
        const target = placeOf(edge.target.split("."));
        const wires = ["after", "of"].flatMap((key) => listOf(valueAt(data, [...target, key])));
        const wired = wires.some((one) => String(one).split(".")[0] === edge.data!.edge.source);
        return { ...edge, selected: edge.id === wire, className: wired ? undefined : "soft" };
      }),
    [placed, data, wire],
  );

  const { fitView, getZoom } = useReactFlow();
  const measureHandles = useUpdateNodeInternals();
  useEffect(() => measureHandles(placed.nodes.map(({ id }) => id)), [shape]);
  // The whole flow stays in view until someone pans or zooms, or chooses a node that is too small to read.
  const steered = useRef(false);
  const size = useViewportStore(({ width, height }) => `${width}x${height}`);
  useEffect(() => void (steered.current || fitView(FIT)), [placed.width, placed.height, size]);
  useEffect(() => {
    const box = document.querySelector(`[data-node="${CSS.escape(chosen)}"]`)?.getBoundingClientRect();
    if (!box) return;
    const [tiny, inSight] = [getZoom() < LEGIBLE / 2, nodeAt(box.x + box.width / 2, box.y + box.height / 2).onBoard];
    if (!tiny && (inSight || !steered.current)) return;
    const zoom = tiny ? LEGIBLE : getZoom();
    steered.current = true;
    void fitView({ nodes: [{ id: chosen }], minZoom: zoom, maxZoom: zoom, duration: 200 });
  }, [chosen]);

  useKeys(({ key }, typing) => {
    if (key === "Escape") setMenu(null);
    if (typing || !["Delete", "Backspace"].includes(key)) return;
    const edge = edges.find(({ selected }) => selected);
    if (edge) void editing.edit(cutting(edge));
    else if (chosen) void editing.edit({ op: "remove", place: placeOf(selected) });
  });

  /** A wire may be let go anywhere on a node. Let go in the open, it asks which node to make. */
  const onConnectEnd: OnConnectEnd = (event, { fromHandle, toNode }) => {
    if (!fromHandle) return;
    const { clientX: x, clientY: y } = "changedTouches" in event ? event.changedTouches[0]! : event;
    const [start, under] = [fromHandle.nodeId.split("."), nodeAt(x, y)];
    const [body, end] = [start.slice(0, -1), toNode?.id.split(".") ?? under.path];
    const forward = fromHandle.type === "source";
    const after = wireOf(start.at(-1)!, fromHandle.id);
    if (end.join() === start.join() || !under.onBoard) return;
    if (end.join() === body.join()) {
      const at = { left: Math.min(x, innerWidth - MENU.width), top: Math.min(y, innerHeight - MENU.height - 8) };
      // The click that ends the drag would close it again.
      if (forward) setTimeout(() => setMenu({ spot: { body, after }, ...at }));
    } else if (end.slice(0, -1).join() !== body.join() || !end.length) {
      toast("A wire stays within one body. A node inside can read those outside in its settings.", "warn");
    } else if (forward) void editing.edit({ op: "connect", wire: after, node: end });
    else void editing.edit({ op: "connect", wire: wireOf(end.at(-1)!, under.exit), node: start });
  };

  function onDragOver(event: DragEvent) {
    if (!event.dataTransfer.types.includes(DRAGGED)) return;
    event.preventDefault();
    const spot = spotAt(drawing, event.clientX, event.clientY);
    if (JSON.stringify(spot) !== JSON.stringify(over)) setOver(spot);
  }

  function onDrop(event: DragEvent) {
    setOver(null);
    onAdd(event.dataTransfer.getData(DRAGGED), spotAt(drawing, event.clientX, event.clientY));
  }

  function choose(path: string[], edge: string | null = null) {
    onPick(path);
    pickWire(edge);
    setMenu(null);
  }

  return (
    <div className="board" onDragOver={onDragOver} onDragLeave={() => setOver(null)} onDrop={onDrop}>
      <ReactFlow
        className="graph"
        nodes={nodes}
        edges={edges}
        nodeTypes={nodeTypes}
        edgeTypes={edgeTypes}
        nodesDraggable={false}
        connectOnClick={false}
        autoPanOnConnect={false}
        deleteKeyCode={null}
        minZoom={0.1}
        fitView
        fitViewOptions={FIT}
        onNodesChange={(changes) =>
          [...changes].forEach((change) => change.type === "select" && change.selected && choose(change.id.split(".")))
        }
        onEdgeClick={(_, edge) => choose([], edge.id)}
        onPaneClick={() => choose([])}
        onConnectEnd={onConnectEnd}
        onMove={(event) => void (event && (steered.current = true))}
      >
        <Background gap={18} />
        <Controls
          showInteractive={false}
          fitViewOptions={FIT}
          orientation="horizontal"
          onZoomIn={() => (steered.current = true)}
          onZoomOut={() => (steered.current = true)}
          onFitView={() => (steered.current = false)}
        />
      </ReactFlow>
      {children}
      {menu && (
        <div className="kind-menu" style={{ ...MENU, left: menu.left, top: menu.top }}>
          <Library
            label={`After ${menu.spot.after}`}
            onPick={(type) => {
              setMenu(null);
              onAdd(type, menu.spot);
            }}
          />
        </div>
      )}
    </div>
  );
}
