import { useEffect, useRef, useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { api, got } from "../api/client";
import { Select } from "../design/choices";
import { Dialog } from "../design/Dialog";
import { Field } from "../design/layout";
import { blank, type Schema, SchemaForm } from "../design/SchemaForm";
import { toast } from "../design/toast";
import { runPath } from "../shell/address";
import { isMapping, useOpened, type Written } from "./draft";

const entered = new Map<string, Written>();

/** Values for a form, which the next form under the same key starts with. */
export function useRemembered(key: string, schema: Schema) {
  const [values, setValues] = useState(() => {
    const last = Object.entries(entered.get(key) ?? {}).filter(([name]) => name in (schema.properties ?? {}));
    return { ...(blank(schema) as Written), ...Object.fromEntries(last) };
  });
  function remember(next: unknown) {
    entered.set(key, isMapping(next) ? next : {});
    setValues(entered.get(key)!);
  }
  return [values, remember] as const;
}

export function RunDialog({ onClose }: { onClose: () => void }) {
  const { editing } = useOpened();
  const { draft } = editing.use();
  const schema: Schema = draft.inputs ?? {};
  const [inputs, setInputs] = useRemembered(editing.file, schema);
  async function start() {
    navigate(runPath((await got(api.POST("/api/canvas/run", { body: { ...(await editing.settled()), inputs } }))).id));
  }
  return (
    <Dialog title={`Run ${draft.data?.name}`} verb="Start the run" onSubmit={start} onClose={onClose}>
      <p className="muted">A real run of the draft as it is now: its tools will act. The draft stays open.</p>
      {Object.keys(schema.properties ?? {}).length > 0 && (
        <SchemaForm label="Inputs" schema={schema} value={inputs} onChange={setInputs} />
      )}
    </Dialog>
  );
}

export function DescribeDialog({ onClose }: { onClose: () => void }) {
  const { editing, library } = useOpened();
  const isNew = !editing.use().draft.drawing?.nodes.length;
  const [words, setWords] = useState("");
  const [model, setModel] = useState("");
  // An answer that came after the dialog was closed would replace whatever had been edited since.
  const asking = useRef<AbortController>(null);
  useEffect(() => () => asking.current?.abort(), []);
  async function write() {
    const body = { ...(await editing.settled()), words, model: model || null };
    const { signal } = (asking.current = new AbortController());
    await editing.replace(await got(api.POST("/api/canvas/describe", { body, signal })));
    toast("This draft has passed the checker. Read it before you run it.");
  }
  return (
    <Dialog
      title={isNew ? "Describe the flow" : "Describe a change"}
      verb="Write the draft"
      onSubmit={write}
      onClose={onClose}
    >
      <Field label="What should it do?" hint="A model writes it, and corrects what the checker finds. You can undo it.">
        {(id) => (
          <textarea
            id={id}
            className="input words"
            required
            placeholder="Sort a customer's message. Answer questions at once, and ask a person before paying a refund."
            value={words}
            onChange={({ target }) => setWords(target.value)}
          />
        )}
      </Field>
      {library.models.length > 0 && (
        <Select
          label="Model"
          options={[["", "The default model"], ...library.models.map((name) => [name, name] as const)]}
          value={model}
          onChange={setModel}
        />
      )}
    </Dialog>
  );
}
