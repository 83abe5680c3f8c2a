import { useQuery } from "@tanstack/react-query";
import { Link } from "wouter";
import { api, got, type Schemas } from "../api/client";
import { count, duration, plural } from "../design/format";
import { Loaded, Notice } from "../design/states";
import { runPath } from "../shell/address";
import { BeforeAfter, Hash, Worded } from "./parts";
import { FINDINGS, VERDICTS } from "./words";

const SHARES = [
  ["same", "the same", "good"],
  ["changed", "changed harmlessly", "accent"],
  ["unjudged", "not judged", "warn"],
  ["refused", "refused", "bad"],
] as const;

type Finding = Schemas["Finding"];

/** The same thing, seen in one run or in many. */
function Findings({ group, open }: { group: Finding[]; open: boolean }) {
  const { kind, place, message } = group[0]!;
  const valued = group.some(({ before, after }) => before != null || after != null);
  return (
    <details className="finding" open={open}>
      <summary>
        <Worded as={FINDINGS[kind]} /> <code className="strong">{place}</code> <span className="prose">{message}</span>
        {group.length > 1 && <span className="muted"> × {group.length}</span>}
      </summary>
      <ul className={valued ? "stack" : "row wrap"}>
        {group.map((finding, at) => (
          <li key={at} className="stack tight">
            {finding.run && (
              <Link className="small" href={runPath(finding.run)}>
                {finding.run}
              </Link>
            )}
            <BeforeAfter {...finding} />
          </li>
        ))}
      </ul>
    </details>
  );
}

export function Report({ report }: { report: Schemas["GateReport"] }) {
  const { cases = 0, failed_cases = [], runs = 0, findings = [] } = report;
  const alike = new Map<string, Finding[]>();
  for (const finding of findings) {
    const key = [finding.kind, finding.place, finding.message].join("\n");
    alike.set(key, [...(alike.get(key) ?? []), finding]);
  }
  const shares = SHARES.filter(([name]) => report[name]);
  return (
    <div className="stack">
      <div className="row wrap">
        <Worded as={VERDICTS[report.verdict]} />
        <span className="muted small">
          <Hash of={report.version} /> ·{" "}
          {cases ? `${count(cases - failed_cases.length)} of ${plural(cases, "case")} passed` : "no cases"} ·{" "}
          {plural(runs, "run")} replayed, {count(report.followed)} all the way · {duration(report.seconds)}
        </span>
      </div>
      {runs > 0 && (
        <>
          <div className="shares" aria-hidden>
            {shares.map(([name, , tone]) => (
              <i key={name} data-tone={tone} style={{ flexGrow: report[name] }} />
            ))}
          </div>
          <div className="row wrap small legend">
            {shares.map(([name, word, tone]) => (
              <span key={name} data-tone={tone}>
                {count(report[name])} {word}
              </span>
            ))}
          </div>
        </>
      )}
      {failed_cases.map(({ name, problems }) => (
        <Notice key={name} tone="bad">
          <span className="strong">{name}</span> {problems.join("\n")}
        </Notice>
      ))}
      {[...alike].map(([key, group], at) => (
        <Findings key={key} group={group} open={at === 0} />
      ))}
    </div>
  );
}

export function StoredReport({ name, change }: { name: string; change: number }) {
  const query = useQuery({
    queryKey: ["report", name, change],
    queryFn: () => got(api.GET("/api/releases/{name}/reports/{change}", { params: { path: { name, change } } })),
    staleTime: Infinity,
  });
  return <Loaded query={query}>{(report) => <Report report={report} />}</Loaded>;
}
