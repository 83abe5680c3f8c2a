import { useMutation } from "@tanstack/react-query";
import { ReactFlowProvider } from "@xyflow/react";
import { FileWarning, Play, Redo2, Save, Sparkles, Undo2, Workflow } from "lucide-react";
import { useEffect, useState } from "react";
import { Link } from "wouter";
import { Badge } from "../design/Badge";
import { Button } from "../design/Button";
import { Segments } from "../design/choices";
import { Page } from "../design/layout";
import { Empty, Notice } from "../design/states";
import { toast } from "../design/toast";
import { Board } from "./Board";
import { DescribeDialog, RunDialog } from "./dialogs";
import { isMapping, placeOf, useOpened, valueAt } from "./draft";
import { FlowPanel } from "./FlowPanel";
import { useKeys } from "./keys";
import { Library } from "./Library";
import { NodePanel } from "./NodePanel";
import { Problems } from "./Problems";
import { Source } from "./Source";
import { nextWire, type Spot } from "./wires";

const LOOK_MS = 3000;
const VIEWS = [
  ["canvas", "Canvas"],
  ["yaml", "YAML"],
] as const;

export function Editor() {
  const { editing } = useOpened();
  const { draft, saved, theirs, past, future, epoch, busy } = editing.use();
  const [view, setView] = useState<"canvas" | "yaml">(draft.drawing ? "canvas" : "yaml");
  const [dialog, setDialog] = useState<"run" | "describe" | null>(null);
  const [picked, pick] = useState<string[]>([]);
  const [line, showLine] = useState<{ at: number } | null>(null);
  const selected = valueAt(draft.data, placeOf(picked)) === undefined ? [] : picked;
  const [dirty, isEmpty] = [draft.text !== saved?.text, draft.drawing?.nodes.length === 0];
  const fail = (error: Error) => toast(error.message, "bad");
  const save = useMutation({
    mutationFn: editing.save,
    onError: ({ message }) => toast(`Not saved. ${message}`, "bad"),
  });

  async function add(type: string, { body, after }: Spot) {
    const made = await editing.edit({ op: "add", type, body, after });
    const nodes = valueAt(made?.data, [...placeOf(body), "nodes"]);
    if (isMapping(nodes)) pick([...body, Object.keys(nodes).at(-1)!]);
  }

  useKeys((event, typing) => {
    const key = event.ctrlKey || event.metaKey ? event.key.toLowerCase() : "";
    if (key === "s") {
      // A name is taken when its field is left.
      if (document.activeElement instanceof HTMLInputElement) document.activeElement.blur();
      save.mutate(undefined);
    } else if (typing || !["z", "y"].includes(key)) return;
    else void (key === "y" || event.shiftKey ? editing.redo() : editing.undo());
    event.preventDefault();
  });
  useEffect(() => {
    const look = () => void (document.hidden || editing.look().catch(() => {}));
    const timer = setInterval(look, LOOK_MS);
    addEventListener("focus", look);
    return () => {
      clearInterval(timer);
      removeEventListener("focus", look);
    };
  }, [editing]);

  const name = String(draft.data?.name ?? editing.file);
  const heading = (
    <div className="row">
      <Link href="/canvas" className="muted">
        Canvas
      </Link>
      <span className="muted">/</span>
      <h1 className="clip" title={editing.file}>
        {name}
      </h1>
      <Badge tone={dirty ? "warn" : "neutral"}>{dirty ? "Unsaved" : "Saved"}</Badge>
    </div>
  );
  const actions = (
    <>
      <Button look="quiet" icon={Undo2} label="Undo" disabled={!past.length} onClick={editing.undo} />
      <Button look="quiet" icon={Redo2} label="Redo" disabled={!future.length} onClick={editing.redo} />
      <Segments label="View" options={VIEWS} value={view} onChange={setView} />
      <Button icon={Sparkles} onClick={() => setDialog("describe")}>
        Describe
      </Button>
      <Button icon={Save} busy={save.isPending} disabled={!dirty && !busy} onClick={() => save.mutate(undefined)}>
        Save
      </Button>
      <Button
        look="primary"
        icon={Play}
        needs="start"
        disabled={draft.problems.length > 0}
        {...(draft.problems.length > 0 && { title: "Correct the problems first." })}
        onClick={() => setDialog("run")}
      >
        Run
      </Button>
    </>
  );
  return (
    <Page fill title={name} heading={heading} actions={actions}>
      {theirs && (
        <div className="clash">
          <Notice tone="warn">
            <div className="row wrap">
              <span className="grow">{editing.file} was changed elsewhere, and you have unsaved changes.</span>
              <Button onClick={() => editing.load(theirs).catch(fail)}>Load theirs</Button>
              <Button look="danger" onClick={() => save.mutate(theirs)}>
                Overwrite with mine
              </Button>
            </div>
          </Notice>
        </div>
      )}
      <div className="editor" aria-busy={busy > 0}>
        {view === "canvas" && draft.drawing && (
          <Library onPick={(type) => add(type, nextWire(draft.drawing!, selected))} />
        )}
        <div className="stage">
          {view === "yaml" ? (
            <Source key={epoch} line={line} />
          ) : draft.drawing ? (
            <ReactFlowProvider>
              <Board drawing={draft.drawing} selected={selected} onPick={pick} onAdd={add}>
                {isEmpty && (
                  <Empty
                    icon={Workflow}
                    title="Start with a node"
                    action={
                      <Button icon={Sparkles} onClick={() => setDialog("describe")}>
                        Describe it in words
                      </Button>
                    }
                  >
                    Drag one here from the library on the left.
                  </Empty>
                )}
              </Board>
            </ReactFlowProvider>
          ) : (
            <Empty icon={FileWarning} tone="bad" title="This file can't be drawn">
              Correct it in the YAML view.
            </Empty>
          )}
          {!(isEmpty && view === "canvas") && (
            <Problems
              onPick={({ node, line, setting }) => {
                pick(node);
                showLine(line ? { at: line } : null);
                if (!node.length && !setting && line) setView("yaml");
              }}
            />
          )}
        </div>
        {view === "canvas" && draft.data && (
          <aside className="inspector" aria-label="Settings" key={`${epoch} ${selected.join(".")}`}>
            {selected.length ? <NodePanel path={selected} onPick={pick} /> : <FlowPanel />}
          </aside>
        )}
      </div>
      {dialog === "run" && <RunDialog onClose={() => setDialog(null)} />}
      {dialog === "describe" && <DescribeDialog onClose={() => setDialog(null)} />}
    </Page>
  );
}
