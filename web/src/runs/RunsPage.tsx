import { GitFork, ListChecks } from "lucide-react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import type { Schemas } from "../api/client";
import { useRuns } from "../api/queries";
import { STATUS, StatusBadge } from "../design/Badge";
import { Segments } from "../design/choices";
import { compact, duration, money, tokens } from "../design/format";
import { Card, Page } from "../design/layout";
import { More } from "../design/More";
import { Empty, Loaded } from "../design/states";
import { type Column, Table } from "../design/Table";
import { When } from "../design/time";
import { FlowFilter } from "../flows/FlowFilter";
import { runPath, useChoices } from "../shell/address";
import { secondsOf, statusOf } from "./status";

type Run = Schemas["Run"];

const STATUSES = ["running", "waiting", "completed", "failed", "cancelled"] as const;

function gist({ error, waiting, awaiting, outputs }: Run) {
  const told = Object.values(outputs).find((output) => typeof output === "string");
  return (error?.message ?? waiting[0]?.title ?? (awaiting[0] ? `Waits for the event ${awaiting[0]}` : told))?.slice(
    0,
    200,
  );
}

const COLUMNS: Column<Run>[] = [
  {
    title: "Run",
    className: "run-name",
    cell: (run) => (
      <>
        <span className="row">
          <Link className="row-link clip" href={runPath(run.id)}>
            {run.flow}
          </Link>
          {run.forked_from && <GitFork className="muted" role="img" aria-label="A fork" />}
        </span>
        <div className="clip muted small">{run.id}</div>
      </>
    ),
  },
  { title: "Status", cell: (run) => <StatusBadge status={statusOf(run)} /> },
  { title: "Outcome", className: "fills wide-only", cell: (run) => <div className="clip muted">{gist(run)}</div> },
  { title: "Started", cell: (run) => <When at={run.started_at} /> },
  { title: "Time", className: "number wide-only", cell: (run) => duration(secondsOf(run, Date.now())) },
  { title: "Tokens", className: "number wide-only", cell: (run) => compact(tokens(run.usage) || null) },
  { title: "Cost", className: "number wide-only", cell: (run) => money(run.usage.cost || null) },
];

export default function RunsPage() {
  const [chosen, choose] = useChoices();
  const status = STATUSES.find((one) => one === chosen.status);
  const runs = useRuns({ flow: chosen.flow, status });
  const byId = (
    <form action={(form) => navigate(runPath(String(form.get("run")).trim()))}>
      <input
        className="input fit"
        name="run"
        required
        aria-label="Open a run by its id"
        placeholder="Open a run by its id"
      />
    </form>
  );
  return (
    <Page title="Runs" about="The newest first." actions={byId}>
      <div className="row wrap">
        <Segments
          label="Status"
          options={[["", "All"], ...STATUSES.map((one) => [one, STATUS[one].word] as const)]}
          value={status ?? ""}
          onChange={(status) => choose({ status })}
        />
        <FlowFilter value={chosen.flow} onChange={(flow) => choose({ flow })} />
      </div>
      <Card>
        <Loaded query={runs}>
          {(rows) =>
            rows.length ? (
              <Table columns={COLUMNS} rows={rows} rowKey={(run) => run.id} />
            ) : status || chosen.flow ? (
              <Empty icon={ListChecks} title="No run matches" action={<Link href="/runs">Show all runs</Link>} />
            ) : (
              <Empty
                icon={ListChecks}
                title="No runs yet"
                action={
                  <Link className="button" href="/flows">
                    Choose a flow
                  </Link>
                }
              >
                Start one here, with <code>perdure run</code>, or through the API.
              </Empty>
            )
          }
        </Loaded>
        <More query={runs} />
      </Card>
    </Page>
  );
}
