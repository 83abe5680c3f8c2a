import { useQuery } from "@tanstack/react-query";
import { Rocket } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, got, type Schemas } from "../api/client";
import { useFlows } from "../api/queries";
import { Badge } from "../design/Badge";
import { Button } from "../design/Button";
import { Card, Page } from "../design/layout";
import { Empty, Loaded } from "../design/states";
import { type Column, Table } from "../design/Table";
import { When } from "../design/time";
import { DeployDialog } from "./dialogs";
import { Hash } from "./parts";
import "./releases.css";
import { ACTIONS, type Release, releasePath } from "./words";

interface Row {
  name: string;
  release?: Release;
  file?: Schemas["FlowFile"];
}

function standing({ release, file }: Row) {
  if (!file?.version) return <Badge tone={file ? "bad" : "neutral"}>{file ? "Has problems" : "No file"}</Badge>;
  if (!release?.current) return <span className="muted">Runs from its file</span>;
  return [release.current, release.canary?.version].includes(file.version) ? (
    <span className="muted">Deployed</span>
  ) : (
    <Badge tone="warn">Not deployed</Badge>
  );
}

export default function ReleasesPage() {
  const releases = useQuery({
    queryKey: ["releases"],
    queryFn: () => got(api.GET("/api/releases")),
    refetchInterval: 10_000,
  });
  const files = useFlows();
  const [deploying, setDeploying] = useState<Row>();
  const rows = new Map<string, Row>(releases.data?.map((release) => [release.flow, { name: release.flow, release }]));
  for (const file of files.data ?? []) {
    const name = file.flow ?? file.name;
    rows.set(name, { ...rows.get(name), name, file });
  }
  const columns: Column<Row>[] = [
    {
      title: "Flow",
      cell: ({ name, release }) =>
        release ? (
          <Link className="row-link" href={releasePath(name)}>
            {name}
          </Link>
        ) : (
          name
        ),
    },
    {
      title: "Current",
      cell: ({ release }) => (release?.current ? <Hash of={release.current} /> : <span className="muted">–</span>),
    },
    {
      title: "Canary",
      cell: ({ release }) =>
        release?.canary ? (
          <Badge tone="violet">
            <Hash of={release.canary.version} /> at {release.canary.percent}%
          </Badge>
        ) : (
          <span className="muted">–</span>
        ),
    },
    {
      title: "Last change",
      className: "wide-only",
      cell: ({ release }) => {
        const last = release?.changes[0];
        return (
          <span className="muted">
            {last ? (
              <>
                {ACTIONS[last.action]} <Hash of={last.version} /> · <When at={last.at} />
              </>
            ) : (
              "–"
            )}
          </span>
        );
      },
    },
    { title: "Its file", cell: standing },
    {
      title: "",
      className: "number",
      cell: (row) => (
        <Button
          icon={Rocket}
          needs="edit"
          disabled={
            !row.file?.version || [row.release?.current, row.release?.canary?.version].includes(row.file.version)
          }
          onClick={() => setDeploying(row)}
        >
          Deploy
        </Button>
      ),
    },
  ];
  return (
    <Page title="Releases" about="Once a flow is deployed, new runs take that version, whatever its file says.">
      <Card>
        <Loaded query={files.data ? releases : { ...files, data: undefined }}>
          {() =>
            rows.size ? (
              <Table columns={columns} rows={[...rows.values()]} rowKey={(row) => row.name} />
            ) : (
              <Empty
                icon={Rocket}
                title="Nothing to release yet"
                action={
                  <Link className="button" href="/flows">
                    See the flows
                  </Link>
                }
              >
                A flow shows up here as soon as it has a file.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      {deploying && (
        <DeployDialog
          flow={deploying.file!}
          first={!deploying.release?.current}
          onClose={() => setDeploying(undefined)}
        />
      )}
    </Page>
  );
}
