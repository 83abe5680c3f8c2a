import { useState } from "react";
import { api, got, queries } from "../api/client";
import { Dialog } from "../design/Dialog";
import { Field } from "../design/layout";
import { JsonInput } from "../design/SchemaForm";
import { toast } from "../design/toast";

interface Props {
  run: string;
  onClose: () => void;
}

export function CancelDialog({ run, onClose }: Props) {
  async function cancel() {
    await api.POST("/api/runs/{run}/cancel", { params: { path: { run } } });
    await queries.invalidateQueries({ queryKey: ["run", run] });
  }
  return (
    <Dialog danger title="Cancel this run?" verb="Cancel the run" onSubmit={cancel} onClose={onClose}>
      <p className="muted">
        Its open requests are withdrawn, and writes that have an undo are undone. It can be retried later.
      </p>
    </Dialog>
  );
}

export function CaseDialog({ run, onClose }: Props) {
  const [name, setName] = useState("");
  async function save() {
    const { file } = await got(
      api.POST("/api/runs/{run}/case", { params: { path: { run } }, body: { name: name || undefined } }),
    );
    toast(`Saved as ${file}.`);
  }
  return (
    <Dialog title="Save as a case" verb="Save the case" onSubmit={save} onClose={onClose}>
      <p className="muted">
        The run's inputs, replies and outcome go in a file beside its flow. <code>perdure test</code> and each deploy
        then check it.
      </p>
      <Field label="Name">
        {(id) => (
          <input
            id={id}
            className="input"
            maxLength={60}
            placeholder={run}
            value={name}
            onChange={({ target }) => setName(target.value)}
          />
        )}
      </Field>
    </Dialog>
  );
}

export function EventDialog({ run, name, onClose }: Props & { name: string }) {
  const [data, setData] = useState<unknown>();
  async function send() {
    const receipt = await got(api.POST("/api/runs/{run}/events", { params: { path: { run } }, body: { name, data } }));
    if (receipt.status === "refused") throw new Error(receipt.reason ?? "It was refused.");
    toast(receipt.status === "queued" ? "Stored. The run gets it when a worker is running." : "Sent.");
  }
  return (
    <Dialog title={`Send the event “${name}”`} verb="Send the event" onSubmit={send} onClose={onClose}>
      <Field label="Data">{(id) => <JsonInput id={id} value={data} onChange={setData} />}</Field>
    </Dialog>
  );
}
