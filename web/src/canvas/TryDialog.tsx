import { useMutation, useQuery } from "@tanstack/react-query";
import { Play } from "lucide-react";
import { useEffect, useRef } from "react";
import { api, got, type Schemas } from "../api/client";
import { StatusBadge } from "../design/Badge";
import { Button } from "../design/Button";
import { Data } from "../design/Data";
import { count, duration } from "../design/format";
import { Facts, Section } from "../design/layout";
import { type Schema, SchemaForm } from "../design/SchemaForm";
import { Loaded, Notice } from "../design/states";
import { useRemembered } from "./dialogs";
import { useOpened } from "./draft";
import { More } from "./inputs";

/** Runs one node with values that are typed in. It stays open, to show the result and to try again. */
export function TryDialog({ path, onClose }: { path: string[]; onClose: () => void }) {
  const { editing } = useOpened();
  const dialog = useRef<HTMLDialogElement>(null);
  const title = `Run ${path.at(-1)} alone`;
  const reads = useQuery({
    queryKey: ["reads", editing.file, path],
    queryFn: async () => got(api.POST("/api/canvas/reads", { body: { ...(await editing.settled()), node: path } })),
    gcTime: 0,
  });
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} className="dialog" aria-label={title} onClose={onClose}>
      <div className="stack">
        <h2>{title}</h2>
        <p className="muted">Models and reads are real. Nothing is written, and no run is stored.</p>
        <Loaded query={reads}>{(schema) => <Trial path={path} schema={schema} onClose={onClose} />}</Loaded>
      </div>
    </dialog>
  );
}

function Trial({ path, schema, onClose }: { path: string[]; schema: Schema; onClose: () => void }) {
  const { editing } = useOpened();
  const [values, setValues] = useRemembered(`${editing.file} ${path}`, schema);
  const run = useMutation({
    mutationFn: async () =>
      got(api.POST("/api/canvas/try", { body: { ...(await editing.settled()), node: path, values } })),
  });
  return (
    <form className="stack loose" onSubmit={(event) => (event.preventDefault(), run.mutate())}>
      {Object.keys(schema.properties ?? {}).length > 0 && (
        <SchemaForm label="Values" schema={schema} value={values} onChange={setValues} />
      )}
      {run.error && <Notice tone="bad">{run.error.message}</Notice>}
      {run.data && <Outcome tried={run.data} />}
      <footer className="row">
        <Button onClick={onClose}>Close</Button>
        <Button type="submit" look="primary" icon={Play} busy={run.isPending}>
          Run the node
        </Button>
      </footer>
    </form>
  );
}

function Outcome({ tried: { status, result, exits, why, calls, seconds, tokens } }: { tried: Schemas["Tried"] }) {
  const withheld = [...new Set(calls.filter((call) => call.withheld).map((call) => call.name))];
  return (
    <Section title="Result">
      <div className="row wrap">
        <StatusBadge status={status} />
        <Facts of={{ Exit: exits.join(", "), Time: duration(seconds), Tokens: tokens && count(tokens) }} />
      </div>
      {withheld.length > 0 && (
        <Notice tone="warn">{withheld.join(", ")} was not called. An empty result stands in for it.</Notice>
      )}
      {why ? <Notice tone={status === "failed" ? "bad" : "warn"}>{why}</Notice> : <Data value={result} />}
      {calls.length > 0 && (
        <More title="Requests">
          <Data value={calls.map((call) => call.request)} />
        </More>
      )}
    </Section>
  );
}
