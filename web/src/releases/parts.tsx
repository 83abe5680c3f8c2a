import { Badge } from "../design/Badge";
import { Data } from "../design/Data";
import { shortVersion } from "../design/format";
import type { Tone } from "../design/tone";

export const Worded = ({ as: [word, tone] }: { as: [string, Tone] }) => <Badge tone={tone}>{word}</Badge>;

export const Hash = ({ of }: { of: string }) => <code title={of}>{shortVersion(of)}</code>;

export function BeforeAfter({ before, after }: { before?: unknown; after?: unknown }) {
  return (
    <>
      {before != null && (
        <div className="was" data-tone="bad" role="group" aria-label="Before">
          <Data value={before} />
        </div>
      )}
      {after != null && (
        <div className="was now" data-tone="good" role="group" aria-label="After">
          <Data value={after} />
        </div>
      )}
    </>
  );
}
