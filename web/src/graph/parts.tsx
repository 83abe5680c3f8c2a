import { BaseEdge, type EdgeProps, Handle, type NodeProps, Position } from "@xyflow/react";
import { memo } from "react";
import { STATUS, StatusIcon } from "../design/Badge";
import { KindIcon } from "./kinds";
import { type CardNode, END, endsPlainly, type Wire } from "./layout";

export const NodeCard = memo(({ id, data: { node, mark = {} }, isConnectable }: NodeProps<CardNode>) => {
  const tone = mark.tone ?? (mark.status && STATUS[mark.status].tone);
  const end = (
    <Handle
      type="source"
      id={END}
      className={node.exits.length && !endsPlainly(node) ? "beside-exits" : undefined}
      position={Position.Bottom}
      isConnectable={isConnectable}
    />
  );
  return (
    <div
      className={`node ${node.body ? "holder" : ""} ${mark.faded ? "faded" : ""}`}
      data-tone={tone}
      data-status={mark.status}
      data-node={id}
    >
      <Handle type="target" position={Position.Top} isConnectable={isConnectable} />
      <div className="node-head">
        <KindIcon type={node.type} />
        <div className="grow">
          <div className="clip strong">{node.name}</div>
          <div className="clip node-note" title={node.summary}>
            {mark.note || node.summary || node.type}
          </div>
        </div>
        {mark.status && <StatusIcon status={mark.status} />}
      </div>
      {mark.badge && <span className="node-badge">{mark.badge}</span>}
      {node.exits.length > 0 && (
        <div className="node-exits">
          {endsPlainly(node) && (
            <span className={mark.status === "completed" && !mark.exits?.length ? "taken" : undefined}>done{end}</span>
          )}
          {node.exits.map((exit) => (
            <span key={exit} className={mark.exits?.includes(exit) ? "taken" : undefined}>
              {exit}
              <Handle type="source" id={exit} position={Position.Bottom} isConnectable={isConnectable} />
            </span>
          ))}
        </div>
      )}
      {!endsPlainly(node) && end}
    </div>
  );
});

export function WirePath({ sourceX, sourceY, targetX, targetY, data }: EdgeProps<Wire>) {
  const via = (data?.via ?? []).slice(1, -1).flatMap(({ x, y }) => [
    { x, y: y - 26 },
    { x, y: y + 26 },
  ]);
  let [path, from] = [`M${sourceX},${sourceY}`, { x: sourceX, y: sourceY }];
  for (const to of [...via, { x: targetX, y: targetY }]) {
    const middle = (from.y + to.y) / 2;
    path += `C${from.x},${middle} ${to.x},${middle} ${to.x},${to.y}`;
    from = to;
  }
  return <BaseEdge path={path} />;
}
