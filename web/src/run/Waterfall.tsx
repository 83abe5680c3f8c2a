import { useVirtualizer } from "@tanstack/react-virtual";
import { ChevronDown, ChevronRight } from "lucide-react";
import { type KeyboardEvent, useEffect, useId, useMemo, useRef, useState } from "react";
import { STATUS, StatusIcon } from "../design/Badge";
import { count, duration } from "../design/format";
import { useNow } from "../design/time";
import { KindIcon } from "../graph/kinds";
import { statusAt, type Step, type Timeline } from "./timeline";

const ROW = 30;

interface Props {
  timeline: Timeline;
  cursor: number;
  /** Open steps grow with the clock. */
  live: boolean;
  /** By path. The event of a skipped step does not give its kind. */
  kinds: Record<string, string>;
  selected: string | undefined;
  onPick: (step: string) => void;
}

function visible(timeline: Timeline, cursor: number, folded: Set<string>, search: string) {
  const rows: Step[] = [];
  function visit(steps: Step[]) {
    for (const step of steps) {
      if (step.begin > cursor) break;
      if (!search || step.id.toLowerCase().includes(search) || statusAt(step, cursor) === search) rows.push(step);
      if (search || !folded.has(step.id)) visit(step.children);
    }
  }
  visit(timeline.roots);
  return rows;
}

/** Every step as a bar on one axis. Only the rows in view are drawn. */
export function Waterfall({ timeline, cursor, live, kinds, selected, onPick }: Props) {
  const [folded, setFolded] = useState(new Set<string>());
  const [search, setSearch] = useState("");
  const [scroller, id] = [useRef<HTMLDivElement>(null), useId()];
  // What had happened by the cursor never changes, however the timeline grows.
  const rows = useMemo(
    () => visible(timeline, cursor, folded, search.trim().toLowerCase()),
    [timeline, cursor, folded, search],
  );
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW,
    overscan: 6,
  });
  const current = rows.findIndex((step) => step.id === selected);
  useEffect(() => {
    if (current >= 0) list.scrollToIndex(current);
    // Only a new choice scrolls. Rows that arrive above it must not pull the reader back.
  }, [selected, current >= 0]);

  const clock = useNow(live ? 250 : null) / 1000;
  const { times, offsets } = timeline;
  const now = live
    ? { time: clock, offset: timeline.offsetAt(clock) }
    : { time: times[cursor]!, offset: offsets[cursor]! };
  const share = (offset: number) => `${(100 * offset) / (Math.max(now.offset, offsets.at(-1)!) || 1)}%`;

  function fold(step: Step, shut: boolean) {
    const next = new Set(folded);
    next[shut ? "add" : "delete"](step.id);
    setFolded(next);
  }

  function press(event: KeyboardEvent) {
    const to = { ArrowDown: current + 1, ArrowUp: current - 1, Home: 0, End: rows.length - 1 }[event.key];
    const side = { ArrowLeft: true, ArrowRight: false }[event.key];
    if (to !== undefined && rows[to]) onPick(rows[to].id);
    else if (side !== undefined && rows[current]) fold(rows[current], side);
    else return;
    event.preventDefault();
  }

  return (
    <section
      className="waterfall"
      aria-label="Waterfall"
      style={{ maxHeight: (Math.max(timeline.steps.size, 4) + 2) * ROW }}
    >
      <header className="row">
        <h2>Steps</h2>
        <span className="muted small grow">{count(rows.length)}</span>
        <input
          className="input fit"
          type="search"
          aria-label="Find steps"
          placeholder="Name or status"
          value={search}
          onChange={({ target }) => setSearch(target.value)}
        />
      </header>
      <div
        ref={scroller}
        className="falls"
        role="tree"
        aria-label="Steps"
        tabIndex={0}
        aria-activedescendant={current < 0 ? undefined : `${id}-${current}`}
        onKeyDown={press}
      >
        <div style={{ height: list.getTotalSize() }}>
          {list.getVirtualItems().map(({ index, start }) => {
            const step = rows[index]!;
            const [status, shut] = [statusAt(step, cursor), folded.has(step.id)];
            const end =
              step.end !== undefined && step.end <= cursor
                ? { time: times[step.end]!, offset: offsets[step.end]! }
                : now;
            const Chevron = shut ? ChevronRight : ChevronDown;
            return (
              <div
                key={step.id}
                id={`${id}-${index}`}
                className="fall"
                role="treeitem"
                aria-level={step.depth + 1}
                aria-selected={index === current}
                aria-expanded={step.children.length ? !shut : undefined}
                data-step={step.id}
                data-status={status}
                data-tone={STATUS[status].tone}
                style={{ top: start }}
                onClick={() => onPick(step.id)}
              >
                <span className="row" style={{ paddingLeft: search ? 0 : Math.min(step.depth, 6) * 14 }}>
                  <span className="fold" onClick={() => fold(step, !shut)}>
                    {step.children.length > 0 && <Chevron />}
                  </span>
                  <KindIcon bare type={step.type ?? kinds[step.path] ?? ""} />
                  <span className="clip">{search ? step.id : step.label}</span>
                  {shut && step.children.length > 0 && <span className="muted">{count(step.children.length)}</span>}
                </span>
                <span className="track">
                  {status !== "skipped" && (
                    <span
                      className={step.waits.length ? "bar waited" : "bar"}
                      style={{ left: share(offsets[step.begin]!), width: share(end.offset - offsets[step.begin]!) }}
                    />
                  )}
                </span>
                <span className="number muted">
                  {status === "skipped" ? "skipped" : duration(Math.max(0, end.time - times[step.begin]!))}
                </span>
                <StatusIcon status={status} />
              </div>
            );
          })}
        </div>
      </div>
    </section>
  );
}
