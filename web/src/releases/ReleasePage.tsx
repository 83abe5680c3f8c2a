import { useQuery } from "@tanstack/react-query";
import { ChevronsUp, Rocket, Undo2 } from "lucide-react";
import { useState } from "react";
import { api, got } from "../api/client";
import { useFlows } from "../api/queries";
import { Badge } from "../design/Badge";
import { Button } from "../design/Button";
import { Crumbs } from "../design/Crumbs";
import { count } from "../design/format";
import { Card, Page } from "../design/layout";
import { Loaded } from "../design/states";
import { type Column, Table } from "../design/Table";
import { When } from "../design/time";
import { useLastSegment } from "../shell/address";
import { CanaryCard } from "./CanaryCard";
import { DeployDialog, PromoteDialog, RollbackDialog, ShareDialog } from "./dialogs";
import { Diff } from "./Diff";
import { Hash, Worded } from "./parts";
import "./releases.css";
import { StoredReport } from "./Report";
import { ACTIONS, type Change, type Release, STATES, VERDICTS, type Version } from "./words";

type Asking = { for: "deploy" | "promote" | "share" } | { for: "rollback"; to: string };

function History({ changes, onReport }: { changes: Change[]; onReport: (change: Change) => void }) {
  return (
    <Card title="History">
      <ol className="changes">
        {changes.map((change) => (
          <li key={change.id} className="row wrap">
            <div className="grow">
              {ACTIONS[change.action]} <Hash of={change.version} />
              {!!change.percent && change.action !== "rolled_back" && ` at ${change.percent}%`}
              <div className="muted small prose">
                {change.by} · <When at={change.at} />
                {change.reason && ` · ${change.reason}`}
              </div>
            </div>
            {change.accepted && <Badge tone="warn">Gate overridden</Badge>}
            {change.report && (
              <>
                <Worded as={VERDICTS[change.report.verdict]} />
                <a className="button quiet" href="#report" onClick={() => onReport(change)}>
                  Report
                </a>
              </>
            )}
          </li>
        ))}
      </ol>
    </Card>
  );
}

function Shown({ release }: { release: Release }) {
  const { flow, current, previous, canary, versions, changes } = release;
  const [asking, ask] = useState<Asking>();
  const [reported = changes.find(({ report }) => report), setReported] = useState<Change>();
  const file = useFlows().data?.find((one) => one.flow === flow);
  const dialog = { release, onClose: () => ask(undefined) };

  const columns: Column<Version>[] = [
    { title: "Version", cell: ({ version }) => <Hash of={version} /> },
    { title: "State", cell: ({ state }) => <Worded as={STATES[state]} /> },
    {
      title: "Deployed",
      cell: ({ deployed_at, deployed_by }) => (
        <span className="muted">
          {deployed_at ? (
            <>
              <When at={deployed_at} /> by {deployed_by}
            </>
          ) : (
            "–"
          )}
        </span>
      ),
    },
    { title: "Share", className: "number", cell: ({ share }) => (share ? `${share}%` : "–") },
    { title: "Runs", className: "number", cell: ({ runs }) => count(runs) },
    { title: "Still open", className: "number", cell: ({ open }) => count(open) },
    {
      title: "",
      className: "number",
      cell: ({ state, version }) =>
        state === "retired" && (
          <Button look="quiet" needs="edit" onClick={() => ask({ for: "rollback", to: version })}>
            Go back to it
          </Button>
        ),
    },
  ];
  const actions = (
    <>
      {!canary && previous && (
        <Button look="danger" icon={Undo2} needs="edit" onClick={() => ask({ for: "rollback", to: previous })}>
          Roll back
        </Button>
      )}
      {file && ![current, canary?.version].includes(file.version) && (
        <Button look="primary" icon={Rocket} needs="edit" onClick={() => ask({ for: "deploy" })}>
          Deploy the file
        </Button>
      )}
    </>
  );
  const steering = (
    <>
      <Button look="quiet" needs="edit" onClick={() => ask({ for: "share" })}>
        Change the share
      </Button>
      <Button look="danger" icon={Undo2} needs="edit" onClick={() => ask({ for: "rollback", to: current! })}>
        Roll back
      </Button>
      <Button look="primary" icon={ChevronsUp} needs="edit" onClick={() => ask({ for: "promote" })}>
        Promote
      </Button>
    </>
  );
  return (
    <Page
      title={`Releases of ${flow}`}
      heading={<Crumbs list="Releases" href="/releases" title={flow} />}
      about={
        current ? (
          <>
            The current version is <Hash of={current} />.
          </>
        ) : (
          "No version is deployed, so runs take its file."
        )
      }
      actions={actions}
    >
      {canary && <CanaryCard canary={canary} actions={steering} />}
      <Diff release={release} />
      {reported && (
        <div id="report">
          <Card title="The gate's report">
            <div className="padded">
              <StoredReport name={flow} change={reported.id!} />
            </div>
          </Card>
        </div>
      )}
      <Card title="Versions">
        <Table columns={columns} rows={versions} rowKey={(row) => row.version} />
      </Card>
      <History changes={changes} onReport={setReported} />
      {asking?.for === "deploy" && file && <DeployDialog flow={file} first={!current} onClose={dialog.onClose} />}
      {asking?.for === "promote" && <PromoteDialog {...dialog} />}
      {asking?.for === "share" && <ShareDialog {...dialog} />}
      {asking?.for === "rollback" && <RollbackDialog {...dialog} to={asking.to} />}
    </Page>
  );
}

export default function ReleasePage() {
  const name = useLastSegment();
  const query = useQuery({
    queryKey: ["releases", name],
    queryFn: () => got(api.GET("/api/releases/{name}", { params: { path: { name } } })),
    refetchInterval: 5000,
  });
  return <Loaded query={query}>{(release) => <Shown key={name} release={release} />}</Loaded>;
}
