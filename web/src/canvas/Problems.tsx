import { ChevronUp, CircleAlert, CircleCheck } from "lucide-react";
import type { Schemas } from "../api/client";
import { plural } from "../design/format";
import { Notice } from "../design/states";
import { useOpened } from "./draft";

export type Problem = Schemas["Placed"];

const SHOWN = 100;

/** The checker quotes expressions in backticks. */
function Told({ problem: { message, fix } }: { problem: Problem }) {
  return (
    <span className="told">
      {message.split("`").map((piece, at) => (at % 2 ? <code key={at}>{piece}</code> : piece))}{" "}
      <span className="muted">{fix}</span>
    </span>
  );
}

export function ProblemNotes({ problems }: { problems: Problem[] }) {
  return problems.slice(0, SHOWN).map((problem, at) => (
    <Notice key={at} tone="bad">
      <Told problem={problem} />
    </Notice>
  ));
}

export function Problems({ onPick }: { onPick: (problem: Problem) => void }) {
  const { problems } = useOpened().editing.use().draft;
  if (!problems.length) {
    return (
      <div className="checks row" role="status">
        <CircleCheck className="toned" data-tone="good" /> No problems
      </div>
    );
  }
  return (
    <details className="checks" open>
      <summary className="row" role="status">
        <CircleAlert className="toned" data-tone="bad" />
        <span className="grow">{plural(problems.length, "problem")}</span>
        <ChevronUp />
      </summary>
      <ul aria-label="Problems">
        {problems.slice(0, SHOWN).map((problem, at) => (
          <li key={at}>
            <button onClick={() => onPick(problem)}>
              <span className="strong clip">{problem.node.join(" › ") || "Flow"}</span>
              <Told problem={problem} />
              <span className="muted number">{problem.line && `line ${problem.line}`}</span>
            </button>
          </li>
        ))}
      </ul>
    </details>
  );
}
