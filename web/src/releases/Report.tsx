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

export function Report({ report }: { report: Schemas["GateReport"] }) {
  const { cases = 0, failed_cases = [], runs = 0, findings = [] } = report;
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
      {findings.map((finding, at) => (
        <details key={at} className="finding" open={at === 0}>
          <summary>
            <Worded as={FINDINGS[finding.kind]} /> <code>{finding.place}</code>{" "}
            <span className="prose">{finding.message}</span>
          </summary>
          <div className="stack tight">
            <BeforeAfter {...finding} />
            {finding.run && (
              <span className="muted small">
                In the run <Link href={runPath(finding.run)}>{finding.run}</Link>
              </span>
            )}
          </div>
        </details>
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
