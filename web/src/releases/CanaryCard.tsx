import type { ReactNode } from "react";
import type { Schemas } from "../api/client";
import { count, duration, money, percent } from "../design/format";
import { Card } from "../design/layout";
import { Notice } from "../design/states";
import { type Column, Table } from "../design/Table";
import { Hash, Worded } from "./parts";
import { STATES } from "./words";

type Row = Schemas["Figures"] & { state: "current" | "canary"; share: number };

const rate = (some: number, all: number) => (all ? percent(some / all) : "–");

const COLUMNS: Column<Row>[] = [
  {
    title: "Version",
    cell: (row) => (
      <span className="row">
        <Hash of={row.version} />
        <Worded as={STATES[row.state]} />
      </span>
    ),
  },
  { title: "Share", className: "number", cell: (row) => `${row.share}%` },
  { title: "Runs", className: "number", cell: (row) => count(row.runs) },
  { title: "Failed", className: "number", cell: (row) => rate(row.failed, row.runs) },
  { title: "Rejected", className: "number", cell: (row) => rate(row.rejected, row.decided) },
  { title: "Mean time", className: "number", cell: (row) => duration(row.seconds) },
  { title: "Mean tokens", className: "number", cell: (row) => count(row.tokens && Math.round(row.tokens)) },
  { title: "Mean cost", className: "number", cell: (row) => money(row.cost) },
];

export function CanaryCard({ canary, actions }: { canary: Schemas["Canary"]; actions: ReactNode }) {
  const { percent: share, verdict, reasons, watch } = canary;
  const rows: Row[] = [
    { ...canary.current, state: "current", share: 100 - share },
    { ...canary.figures, state: "canary", share },
  ];
  return (
    <Card title="Canary beside current" aside={actions}>
      <Table columns={COLUMNS} rows={rows} rowKey={(row) => row.state} />
      <div className="padded verdict">
        {verdict === "too_few" && (
          <Notice tone="neutral">
            Too early to say: each version needs {watch.min_runs} runs. If the canary is worse by then, it is rolled
            back by itself.
          </Notice>
        )}
        {verdict === "no_worse" && <Notice tone="good">The canary is no worse than the current version.</Notice>}
        {verdict === "worse" && <Notice tone="bad">The canary is worse. {reasons.join(" ")}</Notice>}
      </div>
    </Card>
  );
}
