import { Check, Zap } from "lucide-react";
import { Fragment } from "react";
import { Badge } from "../design/Badge";
import { Card } from "../design/layout";
import { When } from "../design/time";
import { isObject, parseJson } from "../design/values";
import type { Request } from "./kinds";

export function Arguments({ of }: { of: Record<string, unknown> }) {
  return (
    <dl className="arguments">
      {Object.entries(of).map(([name, value]) => (
        <Fragment key={name}>
          <dt>{name}</dt>
          <dd className="prose" dir="auto">
            {typeof value === "string" ? value : JSON.stringify(value)}
          </dd>
        </Fragment>
      ))}
    </dl>
  );
}

export function Effects({ effects, aside }: { effects: Request["effects"]; aside?: string }) {
  return (
    <Card title="What will happen" aside={<span className="muted small">{aside}</span>}>
      <ul className="stack padded">
        {effects.map(({ node, does, args }) => (
          <li key={node} className="data stack tight">
            <div className="row wrap">
              <Zap className="toned" data-tone="teal" />
              <span className="strong">{node}</span>
              <code className="muted prose">{does}</code>
            </div>
            <Arguments of={args} />
          </li>
        ))}
      </ul>
    </Card>
  );
}

export function Votes({ request: { votes, quorum, revision } }: { request: Request }) {
  return (
    <Card
      title="Votes"
      aside={
        <Badge tone="accent">
          {votes.length} of {quorum}
        </Badge>
      }
    >
      <ul className="stack tight padded">
        {votes.map(({ by, comment, at }) => (
          <li key={by} className="row">
            <Check className="toned" data-tone="good" />
            <span className="grow prose">
              <span className="strong">{by}</span> {comment}
            </span>
            <span className="muted small">
              <When at={at} />
            </span>
          </li>
        ))}
        {revision > 0 && (
          <li className="toned prose" data-tone="warn">
            {votes[0]?.by} edited the data after the title was written.
          </li>
        )}
        <li className="muted small">
          {votes.length ? "An edit clears these votes, since they were for other data." : "Nobody has voted yet."}
        </li>
      </ul>
    </Card>
  );
}

/** The server sends the start of a result as text. An object that came whole is easier read as a list. */
function Result({ text }: { text: string }) {
  let value: unknown;
  try {
    value = parseJson(text);
  } catch {
    value = text;
  }
  return isObject(value) ? (
    <Arguments of={value} />
  ) : (
    <p className="muted prose" dir="auto">
      {text}
    </p>
  );
}

export function Trail({ request: { trail, node } }: { request: Request }) {
  return (
    <Card title="How the run got here">
      <ol className="trail padded">
        {trail.map(({ step, exits, result }) => (
          <li key={step} data-tone="good">
            <div className="row wrap">
              <span className="strong">{step}</span>
              {exits.filter(Boolean).map((exit) => (
                <Badge key={exit}>{exit}</Badge>
              ))}
            </div>
            <Result text={result} />
          </li>
        ))}
        <li data-tone="warn">
          <span className="strong">{node || "The run"}</span> <span className="muted">waits for a decision</span>
        </li>
      </ol>
    </Card>
  );
}
