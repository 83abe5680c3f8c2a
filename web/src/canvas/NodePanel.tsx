import { ArrowUpRight, Play, Trash2, X } from "lucide-react";
import { type Dispatch, type SetStateAction, useState } from "react";
import { Link } from "wouter";
import { Badge } from "../design/Badge";
import { Button } from "../design/Button";
import { KindIcon } from "../graph/kinds";
import { isMapping, listOf, placeOf, useOpened, valueAt } from "./draft";
import { canvasPath } from "./Files";
import { HINTS } from "./hints";
import { Chips, More } from "./inputs";
import { titleOf } from "./Library";
import { ProblemNotes } from "./Problems";
import { Labelled, type Schema, Settings } from "./Setting";
import { NameInput } from "./Text";
import { TryDialog } from "./TryDialog";
import { Remove } from "./Value";
import { bodiesOf, bodyAt, wireOf } from "./wires";

/** These are drawn on the board, or have fields of their own. */
const WIRING = ["type", "nodes", "after", "of", "ends"];
const COMMON = ["description", "if", "timeout", "deadline", "fallback", "cache", "retry"];
/** A kind with many settings shows these at first, and those that are required or written. */
const USUAL = ["system", "output", "tools", "data", "method", "json", "query", "approvers", "get", "set"];
const FEW = 4;

export function NodePanel({ path, onPick }: { path: string[]; onPick: Dispatch<SetStateAction<string[]>> }) {
  const { editing, library } = useOpened();
  const { data, drawing, problems: all } = editing.use().draft;
  const [place, name, body] = [placeOf(path), path.at(-1)!, path.slice(0, -1)];
  const found = valueAt(data, place);
  const node = isMapping(found) ? found : {};
  const kind = library.kinds.find(({ type }) => type === node.type);
  const schema: Schema = kind?.settings ?? {};
  const known = Object.keys(schema.properties ?? {});
  const [trying, setTrying] = useState(false);

  // Chosen once, so that a setting stays where it is while it is typed in.
  const [[first, rest]] = useState(() => {
    const own = known.filter((key) => ![...WIRING, ...COMMON].includes(key));
    const required = own.filter((key) => schema.required?.includes(key));
    const keys = [...new Set([...required, ...own, ...COMMON])].filter((key) => known.includes(key));
    const usual = (key: string) => own.includes(key) && (own.length <= FEW ? key !== "undo" : USUAL.includes(key));
    const shown = keys.filter((key) => required.includes(key) || key in node || usual(key));
    return [shown, keys.filter((key) => !shown.includes(key))] as const;
  });

  const problems = all.filter((problem) => problem.node.join() === path.join());
  const form = { schema, place, value: node, problems, roleOf: (key: string) => kind?.roles[key] };
  const siblings = bodyAt(drawing!, body)?.nodes ?? [];
  const exits = siblings.find((one) => one.name === name)?.exits ?? [];
  const wires = siblings
    .filter((one) => one.name !== name)
    .flatMap((one) => [...new Set([null, ...one.exits, "error"])].map((exit) => wireOf(one.name, exit)));
  const tool = library.tools.find((one) => one.name === node.tool);
  const subflow = library.flows.find((one) => one.name === node.flow);

  async function rename(to: string) {
    const done = await editing.edit({ op: "rename", place, name: to });
    // The field may have been left by a click on another node.
    if (done) onPick((now) => (now.join() === path.join() ? [...body, to] : now));
    return done;
  }

  async function move(to: string[]) {
    if (await editing.edit({ op: "move", node: path, body: to })) onPick([...to, name]);
  }

  const bodies = bodiesOf(drawing!).filter((one) => !`${one.join(".")}.`.startsWith(`${path.join(".")}.`));
  const wiring = (key: string, label: string, choices: string[]) => (
    <Labelled label={label} hint={HINTS[key]}>
      <Chips
        closed
        {...{ label, choices }}
        chosen={listOf(node[key]).map(String)}
        onChange={(chosen) =>
          editing.put([...place, key], chosen.length > 1 || (chosen[0] && key !== "after") ? chosen : chosen[0])
        }
      />
    </Labelled>
  );

  return (
    <>
      <header>
        <div className="row">
          <KindIcon type={String(node.type)} />
          <NameInput label="Node name" className="bare title" name={name} onRename={rename} />
          <Button look="quiet" icon={Play} label="Run this node" needs="start" onClick={() => setTrying(true)} />
          <Button
            look="quiet"
            icon={Trash2}
            label="Delete node"
            onClick={() => editing.edit({ op: "remove", place })}
          />
          <Button look="quiet" icon={X} label="Back to the flow" onClick={() => onPick([])} />
        </div>
        {kind && (
          <p className="muted small">
            <span className="strong">{titleOf(kind.type)}</span> · {kind.about.replaceAll("`", "")}
          </p>
        )}
      </header>
      <div className="settings">
        <ProblemNotes problems={problems.filter(({ setting }) => !first.includes(setting!))} />
        {Object.keys(kind ? node : {})
          .filter((key) => !known.includes(key))
          .map((key) => (
            <div className="item" key={key}>
              <code className="clip">{key}</code>
              <Remove label={key} place={[...place, key]} />
            </div>
          ))}
        {known.includes("of") && wiring("of", "Merges", wires)}
        <Settings {...form} keys={first} />
        {tool && (
          <div className="signature stack tight small">
            <p className="prose">{tool.description}</p>
            <code className="prose muted">→ {tool.returns}</code>
            <div className="row">
              <Badge tone={tool.effect === "read" ? "good" : "warn"}>
                {tool.effect === "read" ? "Only reads" : "Writes"}
              </Badge>
              {tool.approval && <Badge tone="warn">Needs an approval</Badge>}
            </div>
          </div>
        )}
        {subflow && (
          <Link className="row small" href={canvasPath(subflow.file)}>
            Open {subflow.name} <ArrowUpRight />
          </Link>
        )}
        {wiring("after", "After", wires)}
        {exits.length > 0 && wiring("ends", "Ends", exits)}
        {bodies.length > 1 && (
          <Labelled label="Inside">
            <select
              className="input"
              aria-label="Inside"
              value={body.join(".")}
              onChange={({ target }) => move(bodies[target.selectedIndex]!)}
            >
              {bodies.map((one) => (
                <option key={one.join(".")} value={one.join(".")}>
                  {one.join(" › ") || "The flow itself"}
                </option>
              ))}
            </select>
          </Labelled>
        )}
        {rest.length > 0 && (
          <More title="More settings">
            <Settings {...form} keys={rest} problems={[]} />
          </More>
        )}
      </div>
      {trying && <TryDialog path={path} onClose={() => setTrying(false)} />}
    </>
  );
}
