import { useState } from "react";
import { Link } from "wouter";
import type { Schemas } from "../api/client";
import { Button } from "../design/Button";
import { Data, Streamed } from "../design/Data";
import { Facts, Section } from "../design/layout";
import { Notice } from "../design/states";
import { When } from "../design/time";
import { requestPath } from "../inbox/kinds";
import { isOpen } from "../runs/status";
import { runPath } from "../shell/address";
import { EventDialog } from "./dialogs";
import type { Timeline } from "./timeline";

const SHOWN = 5;

function Trouble({
  run,
  trouble: { node, message },
  tone,
}: {
  run: string;
  trouble: Schemas["Trouble"];
  tone: "bad" | "warn";
}) {
  return (
    <Notice tone={tone}>
      {node && (
        <Link className="strong" replace href={runPath(run, node)}>
          {node}{" "}
        </Link>
      )}
      {message}
    </Notice>
  );
}

/** The run as a whole, shown while no step is chosen. */
export function Overview({ run, timeline, past }: { run: Schemas["RunDetail"]; timeline: Timeline; past: boolean }) {
  const [event, setEvent] = useState<string>();
  const writing = past ? [] : [...timeline.steps.values()].filter((step) => step.end === undefined && step.text);
  return (
    <div className="panel stack padded">
      {past && <Notice>The graph and the steps show an earlier moment. Below is the run as it is now.</Notice>}
      {run.error && <Trouble run={run.id} trouble={run.error} tone="bad" />}
      {run.waiting.slice(0, SHOWN).map((request) => (
        <Notice
          key={request.id}
          tone="warn"
          action={
            <Link className="button" href={requestPath(request)}>
              Decide
            </Link>
          }
        >
          {request.title}
        </Notice>
      ))}
      {run.waiting.length > SHOWN && <Link href="/inbox">{run.waiting.length - SHOWN} more wait in the inbox</Link>}
      {run.awaiting.map((name) => (
        <Notice
          key={name}
          tone="warn"
          action={
            <Button needs="start" onClick={() => setEvent(name)}>
              Send it
            </Button>
          }
        >
          Waits for the event “{name}”.
        </Notice>
      ))}
      {run.warnings.map((warning, at) => (
        <Trouble key={at} run={run.id} trouble={warning} tone="warn" />
      ))}
      {writing.slice(0, SHOWN).map((step) => (
        <Section key={step.id} title={`${step.id} is writing`}>
          <Streamed text={step.text} />
        </Section>
      ))}
      {Object.entries(run.outputs).map(([name, value]) => (
        <Section key={name} title={`Output: ${name}`}>
          <Data value={value} />
        </Section>
      ))}
      <Section title="Inputs">
        <Data value={run.inputs} />
      </Section>
      <Facts
        of={{
          "Started by": run.started_by.join(", "),
          Session: run.session,
          User: run.user,
          "Next timer": isOpen(run) && run.due_at && <When at={run.due_at} />,
        }}
      />
      {event && <EventDialog run={run.id} name={event} onClose={() => setEvent(undefined)} />}
    </div>
  );
}
