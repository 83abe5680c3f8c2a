import { useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { api, got, type Schemas } from "../api/client";
import { useFlow } from "../api/queries";
import { useCan } from "../api/session";
import { Segments } from "../design/choices";
import { Dialog } from "../design/Dialog";
import { blank, type Schema, SchemaForm } from "../design/SchemaForm";
import { Loaded } from "../design/states";
import { runPath } from "../shell/address";

interface Props {
  flow: Schemas["FlowFile"];
  /** Runs the file, though a version of it is deployed. */
  draft?: boolean;
  onClose: () => void;
}

export function StartDialog({ flow, draft: asked = false, onClose }: Props) {
  const [draft, setDraft] = useState(asked);
  const [typed, setTyped] = useState<unknown>();
  const [deployed, editor] = [useFlow(flow, true), useCan("edit")];
  const schema = ((draft ? flow : deployed.data)?.inputs ?? {}) as Schema;
  const inputs = (typed ?? blank(schema) ?? {}) as Record<string, unknown>;
  async function start() {
    navigate(runPath((await got(api.POST("/api/runs", { body: { flow: flow.name, inputs, draft } }))).id));
  }
  function change(to: string) {
    setDraft(to === "file");
    setTyped(undefined);
  }
  return (
    <Dialog title={`Run ${flow.name}`} verb="Start the run" onSubmit={start} onClose={onClose}>
      <Loaded query={deployed}>
        {({ version }) => (
          <>
            {editor && version !== flow.version && (
              <div>
                <Segments
                  label="Version"
                  options={[
                    ["deployed", "As deployed"],
                    ["file", "As its file is now"],
                  ]}
                  value={draft ? "file" : "deployed"}
                  onChange={change}
                />
              </div>
            )}
            {Object.keys(schema.properties ?? {}).length ? (
              <SchemaForm key={String(draft)} label="Inputs" schema={schema} value={inputs} onChange={setTyped} />
            ) : (
              <p className="muted">This flow takes no inputs.</p>
            )}
          </>
        )}
      </Loaded>
    </Dialog>
  );
}
