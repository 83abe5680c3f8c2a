import { useQuery } from "@tanstack/react-query";
import { useMemo, useState } from "react";
import { Link } from "wouter";
import type { Schemas } from "../api/client";
import { runQuery, useVersion } from "../api/queries";
import { Badge, StatusBadge } from "../design/Badge";
import { Crumbs } from "../design/Crumbs";
import { duration, shortVersion } from "../design/format";
import { Facts, Page } from "../design/layout";
import { Loaded } from "../design/states";
import { useNow, When } from "../design/time";
import { FlowGraph } from "../graph/FlowGraph";
import { kindsOf } from "../graph/model";
import { isOpen, secondsOf, statusOf } from "../runs/status";
import { runPath, useChoices, useLastSegment } from "../shell/address";
import { useTimeline } from "./following";
import { marksAt, tally } from "./marks";
import { Overview } from "./Overview";
import "./run.css";
import { RunActions } from "./RunActions";
import { Scrubber } from "./Scrubber";
import { spending } from "./spending";
import { StepPanel } from "./StepPanel";
import { Waterfall } from "./Waterfall";

type Run = Schemas["RunDetail"];

function About({ run }: { run: Run }) {
  const now = useNow(isOpen(run) ? 1000 : null);
  return (
    <Facts
      of={{
        Run: run.id,
        Version: shortVersion(run.version),
        Started: <When at={run.started_at} />,
        Time: duration(secondsOf(run, now)),
        ...spending(run.usage),
        Try: run.attempt > 1 && run.attempt,
        "Fork of": run.forked_from && <Link href={runPath(run.forked_from)}>{run.forked_from}</Link>,
      }}
    />
  );
}

function Trace({ run }: { run: Run }) {
  const { timeline, revision, lost } = useTimeline(run.id, run.first_seq);
  const version = useVersion(run.version);
  const [{ step: chosen }, choose] = useChoices();
  const [scrubbed, scrub] = useState<number | null>(null);
  const cursor = scrubbed ?? timeline.events.length - 1;
  const step = chosen ? timeline.steps.get(chosen) : undefined;
  const graph = version.data?.drawing;
  const marks = useMemo(() => graph && marksAt(graph, timeline, cursor), [graph, timeline, cursor, revision]);
  const kinds = useMemo(() => (graph ? kindsOf(graph) : {}), [graph]);
  const pickNode = (path: string | null) => choose({ step: path && tally(timeline, cursor).get(path)?.step.id });
  const heading = (
    <Crumbs list="Runs" href="/runs" title={run.flow}>
      <StatusBadge status={statusOf(run)} />
      {lost && <Badge tone="warn">Reconnecting</Badge>}
    </Crumbs>
  );
  return (
    <Page
      fill
      title={`${run.flow} · ${run.id}`}
      heading={heading}
      about={<About run={run} />}
      actions={<RunActions run={run} />}
    >
      <div className="run">
        <div className="run-map">
          <div className="run-graph">
            <Loaded query={version}>
              {({ drawing }) => <FlowGraph graph={drawing} marks={marks} selected={step?.path} onPick={pickNode} />}
            </Loaded>
          </div>
          <Scrubber timeline={timeline} cursor={cursor} onMove={scrub} />
        </div>
        <div className="run-side">
          <Waterfall
            timeline={timeline}
            cursor={cursor}
            live={isOpen(run) && scrubbed === null}
            kinds={kinds}
            selected={chosen}
            onPick={(step) => choose({ step })}
          />
          {step ? (
            <StepPanel
              run={run}
              step={step}
              kind={step.type ?? kinds[step.path] ?? ""}
              timeline={timeline}
              cursor={cursor}
              onClose={() => choose({ step: null })}
            />
          ) : (
            <Overview run={run} timeline={timeline} past={scrubbed !== null} />
          )}
        </div>
      </div>
    </Page>
  );
}

export default function RunPage() {
  // The stream prompts most refreshes. It has ended by the time that someone else retries the run.
  const query = useQuery({
    ...runQuery(useLastSegment()),
    refetchInterval: ({ state }) => (!state.data ? false : isOpen(state.data) ? 2000 : 10_000),
  });
  return <Loaded query={query}>{(run) => <Trace key={`${run.attempt}/${run.id}`} run={run} />}</Loaded>;
}
