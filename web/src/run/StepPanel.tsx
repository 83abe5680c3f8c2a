import { useQuery } from "@tanstack/react-query";
import { GitFork, RotateCw, X } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, got, type Schemas } from "../api/client";
import { Badge, StatusBadge } from "../design/Badge";
import { Button } from "../design/Button";
import { Tabs } from "../design/choices";
import { Data, Streamed } from "../design/Data";
import { duration, moment } from "../design/format";
import { Facts } from "../design/layout";
import { Loaded, Notice } from "../design/states";
import { KindIcon } from "../graph/kinds";
import { requestPath } from "../inbox/kinds";
import { ForkDialog } from "./ForkDialog";
import { spending } from "./spending";
import { StepInput } from "./StepInput";
import { tell } from "./telling";
import { statusAt, type Step, type Timeline } from "./timeline";

type Detail = Schemas["Step"];
type Tab = "output" | "input" | "calls" | "history";

const TALKERS = ["llm", "agent", "classify"];

function Outcome({ detail: { status, error, why, result } }: { detail: Detail }) {
  if (error)
    return (
      <Notice tone="bad">
        <code>{error.code}</code> {error.message}
      </Notice>
    );
  if (why) return <Notice tone="neutral">Skipped: {why}</Notice>;
  return status === "finished" ? <Data value={result} /> : <p className="muted">It has no result.</p>;
}

function History({ detail }: { detail: Detail }) {
  const lines = [
    { at: detail.started_at, text: detail.why ? "Skipped" : "Started" },
    ...detail.retries.map((retry) => ({ at: retry.at ? retry.at * 1000 : null, text: tell("retry", retry) })),
    ...detail.events.map((event) => ({ at: event.at, text: tell(event.kind, event.facts ?? {}) })),
    ...(detail.ended_at && !detail.why ? [{ at: detail.ended_at, text: tell(detail.status, {}) }] : []),
  ];
  return (
    <ol className="stack tight happened">
      {lines.map(({ at, text }, index) => (
        <li key={index}>
          {at && <time title={moment(at)}>{new Date(at).toLocaleTimeString()}</time>}
          <span className="prose">{text}</span>
        </li>
      ))}
      {detail.attempts > 1 && !detail.retries.length && (
        <li className="muted">
          It took {detail.attempts} attempts. The errors of the earlier ones are no longer kept.
        </li>
      )}
    </ol>
  );
}

interface Props {
  run: Schemas["RunDetail"];
  step: Step;
  kind: string;
  timeline: Timeline;
  cursor: number;
  onClose: () => void;
}

export function StepPanel({ run, step, kind, timeline: { times }, cursor, onClose }: Props) {
  const [tab, setTab] = useState<Tab>("output");
  const [forking, setForking] = useState<"edit" | "rerun">();
  const place = [run.id, run.attempt, step.id];
  const query = useQuery({
    queryKey: ["step", ...place, step.end, step.notes],
    queryFn: () => got(api.GET("/api/runs/{run}/steps/{step}", { params: { path: { run: run.id, step: step.id } } })),
    staleTime: Infinity,
  });
  const [begun, over] = [step.begin <= cursor, step.end !== undefined && step.end <= cursor];
  const facts = over ? step.facts : {};
  const request = run.waiting.find(({ node }) => node === step.id);

  function output() {
    if (over) return <Loaded query={query}>{(detail) => <Outcome detail={detail} />}</Loaded>;
    if (!begun || step.end !== undefined)
      return <p className="muted">At this moment it had not {begun ? "ended" : "begun"}.</p>;
    if (request)
      return (
        <Notice
          tone="warn"
          action={
            <Link className="button" href={requestPath(request)}>
              Decide
            </Link>
          }
        >
          {request.title}
        </Notice>
      );
    return step.text ? <Streamed text={step.text} /> : <p className="muted">It has no result yet.</p>;
  }

  return (
    <section className="panel" aria-label="Step">
      <div className="panel-head">
        <div className="row wrap">
          <KindIcon type={kind} />
          <h2 className="clip">{step.id}</h2>
          {begun && <StatusBadge status={statusAt(step, cursor)} />}
          {facts.reused && <Badge>Reused</Badge>}
          {facts.substituted && <Badge tone="violet">Result given</Badge>}
          <span className="row step-actions">
            {kind !== "approval" && step.end !== undefined && (
              <Button icon={GitFork} needs="edit" disabled={!query.data} onClick={() => setForking("edit")}>
                Edit and fork
              </Button>
            )}
            {step.ending !== "skipped" && (
              <Button icon={RotateCw} needs="edit" onClick={() => setForking("rerun")}>
                Rerun
              </Button>
            )}
            <Button look="quiet" icon={X} label="Close the step" onClick={onClose} />
          </span>
        </div>
        <Facts
          of={{
            Time: over && step.ending !== "skipped" && duration(times[step.end!]! - times[step.begin]!),
            Attempts: facts.attempts,
            ...spending(facts.usage),
            Exit: facts.exits?.join(", "),
          }}
        />
        <Tabs<Tab>
          label="About the step"
          options={[
            ["output", "Output"],
            ["input", "Input"],
            ["calls", TALKERS.includes(kind) ? "Messages" : "Calls"],
            ["history", "History"],
          ]}
          value={tab}
          onChange={setTab}
        />
      </div>
      <div className="stack padded" role="tabpanel">
        {tab === "output" && output()}
        {(tab === "input" || tab === "calls") && <StepInput run={run} step={step} show={tab} />}
        {tab === "history" && <Loaded query={query}>{(detail) => <History detail={detail} />}</Loaded>}
      </div>
      {forking && (
        <ForkDialog
          run={run}
          change={{ kind: forking, step: step.id, result: query.data?.result }}
          onClose={() => setForking(undefined)}
        />
      )}
    </section>
  );
}
