import { useQuery } from "@tanstack/react-query";
import { PencilRuler, Plus } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { api, got, type Schemas } from "../api/client";
import { Badge } from "../design/Badge";
import { Button } from "../design/Button";
import { Dialog } from "../design/Dialog";
import { plural } from "../design/format";
import { Field, Page } from "../design/layout";
import { Empty, Loaded } from "../design/states";
import { KindIcon } from "../graph/kinds";
import { readFile, unsavedFiles } from "./draft";

const ICONS = 5;

export const canvasPath = (file: string) => `/canvas/${file.split("/").map(encodeURIComponent).join("/")}`;

export function Files() {
  const files = useQuery({ queryKey: ["flow files"], queryFn: () => got(api.GET("/api/canvas/files")) });
  const [naming, setNaming] = useState(false);
  const unsaved = unsavedFiles();
  const create = (
    <Button look="primary" icon={Plus} onClick={() => setNaming(true)}>
      New flow
    </Button>
  );
  return (
    <Page title="Canvas" about="Each flow is a YAML file in the project's workflows folder." actions={create}>
      <Loaded query={files}>
        {(saved) => {
          const fresh = unsaved.filter((file) => !saved.some((flow) => flow.file === file));
          const all = [...fresh.map((file) => ({ file, name: file.replace(/^[^/]*\/|\.\w+$/g, "") })), ...saved];
          return all.length ? (
            <div className="flow-files">
              {all.map((flow) => (
                <FileCard key={flow.file} flow={flow} unsaved={unsaved.includes(flow.file)} />
              ))}
            </div>
          ) : (
            <Empty icon={PencilRuler} title="No flows yet">
              Make a new flow, then build it node by node or describe it in words.
            </Empty>
          );
        }}
      </Loaded>
      {naming && <NewFlow onClose={() => setNaming(false)} />}
    </Page>
  );
}

function FileCard({ flow, unsaved }: { flow: Partial<Schemas["OfferedFlow"]>; unsaved: boolean }) {
  const kinds = flow.kinds ?? [];
  return (
    <Link className="card flow-file" href={canvasPath(flow.file!)}>
      <div className="row">
        <h2 className="grow clip">{flow.name}</h2>
        {unsaved && <Badge tone="warn">Unsaved</Badge>}
      </div>
      <p className="muted small">{flow.description}</p>
      <div className="row">
        {[...new Set(kinds)].slice(0, ICONS).map((kind) => (
          <KindIcon key={kind} type={kind} />
        ))}
        <span className="grow muted small number">{plural(kinds.length, "node")}</span>
      </div>
    </Link>
  );
}

function NewFlow({ onClose }: { onClose: () => void }) {
  const [name, setName] = useState("");
  const file = `workflows/${name.trim() || "NAME"}.yaml`;
  async function create() {
    if (await readFile(file)) throw new Error(`There is a flow called ${name} already.`);
    navigate(canvasPath(file));
  }
  return (
    <Dialog title="New flow" verb="Open the canvas" onSubmit={create} onClose={onClose}>
      <Field label="Name" hint={`It will be saved as ${file}.`}>
        {(id) => <input id={id} className="input" required value={name} onChange={(e) => setName(e.target.value)} />}
      </Field>
    </Dialog>
  );
}
