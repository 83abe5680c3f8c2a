import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChartColumn, X } from "lucide-react";
import { Link } from "wouter";
import { api, got, type Schemas } from "../api/client";
import { Button } from "../design/Button";
import { Segments } from "../design/choices";
import { compact, count, duration, percent, shortVersion, tokens } from "../design/format";
import { Card, Page } from "../design/layout";
import { Empty, Loaded } from "../design/states";
import { type Column, Table } from "../design/Table";
import { FlowFilter } from "../flows/FlowFilter";
import { KindIcon } from "../graph/kinds";
import { address, useChoices } from "../shell/address";
import { Confidence } from "./Confidence";
import "./dashboard.css";
import { Incidents } from "./Incidents";
import { costOf, Measures } from "./Measures";
import { Opinions } from "./Opinions";

type Figure = Omit<Schemas["RunFigure"], "up" | "down">;

const SPANS = ["7", "30", "90"].map((days) => [days, `${days} days`] as const);

const figureColumns = (counted: string): Column<Figure>[] => [
  { title: counted, className: "number", cell: (row) => count(row.count) },
  { title: "Success", className: "number", cell: (row) => percent(row.success) },
  { title: "p95", className: "number", cell: (row) => duration(row.p95_seconds) },
  { title: "Tool success", className: "number", cell: (row) => percent(row.tool_success) },
  { title: "Tokens", className: "number", cell: (row) => compact(tokens(row) || null) },
  { title: "Cost", className: "number", cell: (row) => (row.model_calls ? costOf(row) : "–") },
];

const RUN_COLUMNS: Column<Schemas["RunFigure"]>[] = [
  ...figureColumns("Runs"),
  {
    title: "Rated good",
    className: "number",
    cell: ({ up, down }) => (up + down ? `${count(up)} of ${count(up + down)}` : "–"),
  },
];

function Breakdown({
  figures: { flows, versions, nodes },
  flow,
  days,
}: {
  figures: Schemas["Dashboard"];
  flow?: string;
  days?: string;
}) {
  const link = (text: string, flow: string, version?: string) => (
    <Link className="row-link" href={address("/dashboard", { flow, version, days })}>
      {text}
    </Link>
  );
  if (!flow) {
    return (
      <Card
        title="By flow"
        aside={<span className="muted small">Choose one to see its versions, nodes and confidence</span>}
      >
        <Table
          rows={flows}
          rowKey={(row) => row.flow}
          columns={[{ title: "Flow", cell: (row) => link(row.flow, row.flow) }, ...RUN_COLUMNS]}
        />
      </Card>
    );
  }
  return (
    <>
      {nodes.map(({ node, confidence }) => confidence && <Confidence key={node} node={node} of={confidence} />)}
      <Card title="By version">
        <Table
          rows={versions}
          rowKey={(row) => row.flow + row.version}
          columns={[
            { title: "Version", cell: (row) => <code>{link(shortVersion(row.version), flow, row.version)}</code> },
            ...RUN_COLUMNS,
          ]}
        />
      </Card>
      <Card title="By node">
        <Table
          rows={nodes}
          rowKey={(row) => row.node}
          columns={[
            {
              title: "Node",
              cell: (row) => (
                <span className="row">
                  <KindIcon bare type={row.type} />
                  {row.node}
                </span>
              ),
            },
            ...figureColumns("Steps"),
          ]}
        />
      </Card>
    </>
  );
}

export default function DashboardPage() {
  const [{ flow, version, days }, choose] = useChoices();
  const filter = { flow, version, days: Number(days ?? 30) };
  const query = useQuery({
    queryKey: ["figures", filter],
    queryFn: () => got(api.GET("/api/figures", { params: { query: filter } })),
    placeholderData: keepPreviousData,
    refetchInterval: 5000,
  });
  const actions = (
    <>
      {version && (
        <Button icon={X} onClick={() => choose({ version: null })}>
          Version {shortVersion(version)}
        </Button>
      )}
      <FlowFilter value={flow} onChange={(flow) => choose({ flow, version: null })} />
      <Segments label="Period" options={SPANS} value={days ?? "30"} onChange={(days) => choose({ days })} />
    </>
  );
  return (
    <Page title="Dashboard" about="Each run counts on the day on which it started, in UTC." actions={actions}>
      <Incidents />
      <Loaded query={query}>
        {(figures) =>
          figures.flows.length || figures.running || figures.waiting ? (
            <>
              <Measures figures={figures} />
              <Breakdown figures={figures} flow={flow} days={days} />
              <Opinions flow={flow} version={version} />
            </>
          ) : (
            <Card>
              <Empty icon={ChartColumn} title="No runs in this period">
                A run is counted a few seconds after it ends.
              </Empty>
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}
