import { ChevronLeft, ChevronRight } from "lucide-react";
import { Button } from "../design/Button";
import { count, moment } from "../design/format";
import { tell } from "./telling";
import type { Timeline } from "./timeline";

interface Props {
  timeline: Timeline;
  cursor: number;
  /** Null follows the latest event. */
  onMove: (cursor: number | null) => void;
}

export function Scrubber({ timeline, cursor, onMove }: Props) {
  const last = timeline.events.length - 1;
  const event = timeline.events[cursor];
  const told = event ? (event.step ? `${event.step} · ` : "") + tell(event.kind, event) : "Nothing has happened yet";
  const move = (to: number) => onMove(to >= last ? null : to);
  return (
    <div className="scrubber">
      <div className="row small">
        <span className="grow clip" title={event?.at ? moment(event.at * 1000) : undefined}>
          {told}
        </span>
        <span className="muted number">
          {count(cursor + 1)} / {count(last + 1)}
        </span>
      </div>
      <div className="row">
        <Button
          look="quiet"
          icon={ChevronLeft}
          label="Event before"
          disabled={cursor <= 0}
          onClick={() => move(cursor - 1)}
        />
        <input
          className="grow"
          type="range"
          aria-label="History"
          aria-valuetext={told}
          min={0}
          max={Math.max(last, 0)}
          value={Math.max(cursor, 0)}
          onChange={({ target }) => move(target.valueAsNumber)}
        />
        <Button
          look="quiet"
          icon={ChevronRight}
          label="Event after"
          disabled={cursor >= last}
          onClick={() => move(cursor + 1)}
        />
        <Button disabled={cursor >= last} onClick={() => onMove(null)}>
          Latest
        </Button>
      </div>
    </div>
  );
}
