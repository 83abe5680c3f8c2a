import { useQuery } from "@tanstack/react-query";
import { ArrowRight } from "lucide-react";
import { useMemo, useState } from "react";
import { api, got } from "../api/client";
import { useVersion } from "../api/queries";
import { Button } from "../design/Button";
import { Select } from "../design/choices";
import { plural, shortVersion } from "../design/format";
import { Card } from "../design/layout";
import { Loaded } from "../design/states";
import { FlowGraph } from "../graph/FlowGraph";
import { useChoices } from "../shell/address";
import { merge } from "./merging";
import { BeforeAfter } from "./parts";
import { type Release, STATES } from "./words";

function Compared({ before, after }: { before: string; after: string }) {
  const [picked, pick] = useState<string | null>(null);
  const [old, now] = [useVersion(before), useVersion(after)];
  const diff = useQuery({
    queryKey: ["diff", before, after],
    queryFn: () => got(api.GET("/api/versions/{before}/diff/{after}", { params: { path: { before, after } } })),
    staleTime: Infinity,
  });
  const data = useMemo(
    () => old.data && now.data && diff.data && merge(old.data, now.data, diff.data),
    [old.data, now.data, diff.data],
  );
  return (
    <Loaded query={{ ...([old, now].find(({ error }) => error) ?? diff), data }}>
      {({ graph, marks, places }) => {
        const shown = diff.data!.filter(({ place }) => !picked || `${place}.`.startsWith(places[picked]!));
        return (
          <div className="diff">
            <div>
              <FlowGraph
                graph={graph}
                marks={marks}
                selected={picked}
                onPick={pick}
                zoomOnScroll={false}
                preventScrolling={false}
              />
            </div>
            <ul className="stack padded" aria-label="Differences">
              <li className="row muted small">
                <span className="grow">
                  {shown.length ? plural(shown.length, "difference") : "No differences"}
                  {picked && ` in ${picked}`}
                </span>
                {picked && (
                  <Button look="quiet" onClick={() => pick(null)}>
                    Show all
                  </Button>
                )}
              </li>
              {shown.map((difference, at) => (
                <li key={at} className="stack tight">
                  <div className="small prose">
                    <code className="strong">{difference.place.replace(/(^|\.)nodes\./g, "$1")}</code>{" "}
                    <span className="muted">{difference.message}</span>
                  </div>
                  <BeforeAfter {...difference} />
                </li>
              ))}
            </ul>
          </div>
        );
      }}
    </Loaded>
  );
}

/** By default: the canary or a refused version against the current one, or else the current against the one before. */
export function Diff({ release: { versions, current, previous, canary, changes } }: { release: Release }) {
  const [chosen, choose] = useChoices();
  const coming = canary?.version ?? (changes[0]?.action === "refused" ? changes[0].version : undefined);
  const after = chosen.after ?? coming ?? current ?? versions[0]!.version;
  const before = chosen.before ?? (coming ? current : (previous ?? changes[0]?.replaced)) ?? after;
  const options = versions.map(
    ({ version, state }) => [version, `${shortVersion(version)} · ${STATES[state][0].toLowerCase()}`] as const,
  );
  const pickers = (
    <>
      <Select label="Compare from" options={options} value={before} onChange={(before) => choose({ before, after })} />
      <ArrowRight className="muted" />
      <Select label="Compare to" options={options} value={after} onChange={(after) => choose({ before, after })} />
    </>
  );
  return (
    <Card title="What changed" aside={pickers}>
      <Compared key={before + after} before={before} after={after} />
    </Card>
  );
}
