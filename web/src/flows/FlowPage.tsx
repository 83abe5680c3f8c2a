import { Compass } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import type { Schemas } from "../api/client";
import { useFlow, useFlows, useRuns } from "../api/queries";
import { StatusIcon } from "../design/Badge";
import { Crumbs } from "../design/Crumbs";
import { Data } from "../design/Data";
import { Page, Section } from "../design/layout";
import { Empty, Loaded, Notice } from "../design/states";
import { When } from "../design/time";
import { FlowGraph } from "../graph/FlowGraph";
import { locate } from "../graph/program";
import { statusOf } from "../runs/status";
import { address, runPath, useLastSegment } from "../shell/address";
import { FlowActions } from "./FlowActions";
import "./flows.css";

function Latest({ flow }: { flow: string }) {
  return (
    <Section title="Latest runs">
      <Loaded query={useRuns({ flow, limit: 12 })}>
        {(runs) => (
          <ul className="latest">
            {runs.map((run) => (
              <li key={run.id}>
                <Link className="row" href={runPath(run.id)}>
                  <StatusIcon status={statusOf(run)} />
                  <span className="grow clip">{run.id}</span>
                  <span className="muted small">
                    <When at={run.started_at} />
                  </span>
                </Link>
              </li>
            ))}
            <li className="muted small">
              {runs.length ? <Link href={address("/runs", { flow })}>All runs</Link> : "It has not run yet."}
            </li>
          </ul>
        )}
      </Loaded>
    </Section>
  );
}

function Drawn({ flow }: { flow: Schemas["FlowFile"] }) {
  const [picked, pick] = useState<string | null>(null);
  const query = useFlow(flow);
  return (
    <Loaded query={query}>
      {(shown) => (
        <div className="flow">
          <div>
            <FlowGraph graph={shown.drawing} selected={picked} onPick={pick} />
          </div>
          <aside className="stack loose padded">
            {picked && (
              <Section title={`Settings of ${picked}`}>
                <Data value={locate(shown, picked).settings} />
              </Section>
            )}
            <Latest flow={shown.flow} />
          </aside>
        </div>
      )}
    </Loaded>
  );
}

export default function FlowPage() {
  const name = useLastSegment();
  return (
    <Loaded query={useFlows()}>
      {(flows) => {
        const flow = flows.find((one) => one.name === name);
        if (!flow)
          return (
            <Empty icon={Compass} title="There is no such flow" action={<Link href="/flows">See the flows</Link>} />
          );
        return (
          <Page
            fill
            title={name}
            heading={<Crumbs list="Flows" href="/flows" title={name} />}
            about={flow.description}
            actions={<FlowActions prominent flow={flow} />}
          >
            {flow.problems?.length ? (
              <div className="stack padded">
                {flow.problems.map(({ file, line, message, fix }, at) => (
                  <Notice key={at} tone="bad">
                    <code>
                      {file.split("/").at(-1)}:{line}
                    </code>{" "}
                    {message} {fix}
                  </Notice>
                ))}
              </div>
            ) : (
              <Drawn flow={flow} />
            )}
          </Page>
        );
      }}
    </Loaded>
  );
}
