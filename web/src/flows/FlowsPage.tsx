import { Plus, Search, Workflow } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import type { Schemas } from "../api/client";
import { useFlows } from "../api/queries";
import { useCan } from "../api/session";
import { Badge } from "../design/Badge";
import { plural } from "../design/format";
import { Card, Page } from "../design/layout";
import { Empty, Loaded } from "../design/states";
import { KindIcon } from "../graph/kinds";
import { FlowActions } from "./FlowActions";
import "./flows.css";

function FlowCard({ flow }: { flow: Schemas["FlowFile"] }) {
  const { name, description, problems = [], kinds = [] } = flow;
  return (
    <li className="card flow-card">
      <div className="row">
        <span className="tile" data-tone={problems.length ? "bad" : "accent"}>
          <Workflow />
        </span>
        <div className="grow">
          <h2 className="clip">
            <Link className="row-link" href={`/flows/${encodeURIComponent(name)}`}>
              {name}
            </Link>
          </h2>
          <div className="clip muted small">{flow.file}</div>
        </div>
        {problems.length > 0 && <Badge tone="bad">{plural(problems.length, "problem")}</Badge>}
      </div>
      <p className="muted" dir="auto">
        {problems[0]?.message ?? description}
      </p>
      <footer className="row">
        <span className="row grow kinds">
          {[...new Set(kinds)].slice(0, 6).map((kind) => (
            <KindIcon key={kind} bare type={kind} />
          ))}
        </span>
        <FlowActions flow={flow} />
      </footer>
    </li>
  );
}

export default function FlowsPage() {
  const [flows, [search, setSearch]] = [useFlows(), useState("")];
  const create = useCan("edit") && (
    <Link className="button primary" href="/canvas">
      <Plus />
      New flow
    </Link>
  );
  const found = flows.data?.filter(({ name, description }) =>
    `${name} ${description ?? ""}`.toLowerCase().includes(search.toLowerCase()),
  );
  const actions = !!flows.data?.length && (
    <>
      <input
        className="input fit"
        type="search"
        aria-label="Find flows"
        placeholder="Find flows"
        value={search}
        onChange={({ target }) => setSearch(target.value)}
      />
      {create}
    </>
  );
  return (
    <Page title="Flows" about="The files in this project's workflows folder." actions={actions}>
      <Loaded query={flows}>
        {(all) =>
          found?.length ? (
            <ul className="flow-cards">
              {found.map((flow) => (
                <FlowCard key={flow.name} flow={flow} />
              ))}
            </ul>
          ) : (
            <Card>
              {all.length ? (
                <Empty icon={Search} title="No flow matches" />
              ) : (
                <Empty icon={Workflow} title="No flows yet" action={create}>
                  Draw one on the canvas, or get an example with <code>perdure init</code>.
                </Empty>
              )}
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}
