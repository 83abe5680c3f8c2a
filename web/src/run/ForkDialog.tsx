import { useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { api, got, type Schemas } from "../api/client";
import { useFlows } from "../api/queries";
import { Segments } from "../design/choices";
import { Dialog } from "../design/Dialog";
import { SchemaForm } from "../design/SchemaForm";
import { same, schemaOf } from "../design/values";
import { runPath } from "../shell/address";

type Change = { kind: "inputs" } | { kind: "edit" | "rerun"; step: string; result: unknown };

const ABOUT = {
  inputs: "A new run starts with these inputs. It reuses each call that comes out the same.",
  edit: "A new run takes this result for the step. It reuses each call that comes out the same.",
  rerun:
    "A new run does this step afresh, and whatever that changes. If the step writes, it asks before it writes again.",
};

export function ForkDialog({
  run,
  change,
  onClose,
}: {
  run: Schemas["RunDetail"];
  change: Change;
  onClose: () => void;
}) {
  const [value, setValue] = useState(change.kind === "inputs" ? run.inputs : change.result);
  const [schema, setSchema] = useState(() => schemaOf(value));
  const [as, setAs] = useState<"form" | "json">("form");
  const [newest, setNewest] = useState(false);
  const file = useFlows().data?.find(({ flow, version }) => flow === run.flow && version !== run.version);

  function changes(): Schemas["Fork"] {
    if (change.kind === "rerun") return { rerun: [change.step] };
    if (change.kind === "edit") return { set: { [change.step]: value ?? null } };
    return {
      inputs: Object.fromEntries(Object.entries(value ?? {}).filter(([name, input]) => !same(input, run.inputs[name]))),
    };
  }
  async function fork() {
    const body = { ...changes(), flow: newest ? file?.name : undefined };
    navigate(runPath((await got(api.POST("/api/runs/{run}/fork", { params: { path: { run: run.id } }, body }))).id));
  }

  const title =
    change.kind === "inputs"
      ? "Fork this run"
      : change.kind === "edit"
        ? `Edit the result of ${change.step}`
        : `Rerun ${change.step}`;
  return (
    <Dialog
      title={title}
      verb={change.kind === "rerun" ? "Rerun in a fork" : "Start the fork"}
      onSubmit={fork}
      onClose={onClose}
    >
      <p className="muted">{ABOUT[change.kind]} This run stays as it is.</p>
      {change.kind !== "rerun" && (
        <>
          <div>
            <Segments
              label="Edit as"
              options={[
                ["form", "Form"],
                ["json", "JSON"],
              ]}
              value={as}
              onChange={(chosen) => {
                setSchema(schemaOf(value));
                setAs(chosen);
              }}
            />
          </div>
          <SchemaForm
            key={as}
            label={change.kind === "edit" ? "Result" : "Inputs"}
            schema={as === "form" ? schema : {}}
            value={value}
            onChange={setValue}
          />
        </>
      )}
      {file && (
        <label className="row small">
          <input type="checkbox" checked={newest} onChange={({ target }) => setNewest(target.checked)} />
          Use {file.file} as it is now, which differs from this run's version
        </label>
      )}
    </Dialog>
  );
}
