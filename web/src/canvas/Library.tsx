import { Search } from "lucide-react";
import { useState } from "react";
import { sentence } from "../design/format";
import { KindIcon } from "../graph/kinds";
import { useOpened } from "./draft";

export const DRAGGED = "application/x-perdure-kind";

/** A kind that is not named here is listed under Other. */
const GROUPS: Record<string, string[]> = {
  Models: ["llm", "agent", "classify"],
  Actions: ["tool", "http", "code"],
  Data: ["value", "retrieve", "memory"],
  People: ["approval", "ask", "say", "wait"],
  Control: ["branch", "join", "loop", "map", "flow"],
};

export const titleOf = (key: string) => sentence(key.replace(/^(llm|http|url|json)$/, (word) => word.toUpperCase()));

/** With a `label` it is a menu, and takes the keyboard. */
export function Library({ label, onPick }: { label?: string; onPick: (type: string) => void }) {
  const { kinds } = useOpened().library;
  const [sought, setSought] = useState("");
  const words = sought.trim().toLowerCase();
  const found = kinds.filter(({ type, about }) => `${type} ${about}`.toLowerCase().includes(words));
  const other = kinds.map(({ type }) => type).filter((type) => !Object.values(GROUPS).flat().includes(type));
  const best = found.find(({ type }) => type.startsWith(words)) ?? found[0];
  return (
    <section className="library" aria-label={label ?? "Node library"}>
      <label className="search">
        <Search />
        <input
          className="input"
          aria-label="Find a node"
          placeholder={label ?? "Find a node"}
          autoFocus={label !== undefined}
          value={sought}
          onChange={({ target }) => setSought(target.value)}
          onKeyDown={({ key }) => key === "Enter" && best && onPick(best.type)}
        />
      </label>
      <div className="kinds">
        {Object.entries({ ...GROUPS, Other: other }).map(([group, types]) => {
          const shown = types.flatMap((type) => found.filter((kind) => kind.type === type));
          return (
            shown.length > 0 && (
              <div key={group}>
                <h3>{group}</h3>
                {shown.map(({ type, about }) => (
                  <button
                    key={type}
                    className="kind"
                    aria-label={titleOf(type)}
                    title={about.replaceAll("`", "")}
                    draggable
                    onDragStart={({ dataTransfer }) => dataTransfer.setData(DRAGGED, type)}
                    onClick={() => onPick(type)}
                  >
                    <KindIcon type={type} />
                    {titleOf(type)}
                  </button>
                ))}
              </div>
            )
          );
        })}
        {!found.length && <p className="muted small">No kind of node matches.</p>}
      </div>
    </section>
  );
}
