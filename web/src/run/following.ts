import { useEffect, useMemo, useState, useSyncExternalStore } from "react";
import { api, got, queries } from "../api/client";
import { type Brief, Timeline } from "./timeline";

const PAINT_MS = 80;
const REFRESH_MS = 400;
const RECONNECT_MS = 3000;

/** Calls at most once in each interval, and always after the last time that it was asked to. */
function throttled(work: () => void, interval: number) {
  let due = false;
  return () => {
    if (due) return;
    due = true;
    setTimeout(() => {
      due = false;
      work();
    }, interval);
  };
}

/** Resolves with whether the run ended, as opposed to the line being lost. */
function listen(run: string, after: number, signal: AbortSignal, take: (event: Brief) => void) {
  return new Promise<boolean>((resolve) => {
    const source = new EventSource(`/api/runs/${encodeURIComponent(run)}/stream?after=${after}`);
    const stop = (ended: boolean) => () => {
      source.close();
      resolve(ended);
    };
    source.onmessage = ({ data }) => take(JSON.parse(data));
    source.onerror = stop(false);
    source.addEventListener("end", stop(true));
    signal.addEventListener("abort", stop(false));
  });
}

function onVisibility(listener: () => void) {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}

/** The history of one try of a run: its log by page, and then what happens. `revision` changes when it grows. */
export function useTimeline(run: string, first: number) {
  const held = useMemo(() => ({ timeline: new Timeline(), after: first, ended: false }), [run, first]);
  const [revision, setRevision] = useState(0);
  const [lost, setLost] = useState(false);
  // A browser allows six connections to a host, which a few forgotten tabs would use up.
  const hidden = useSyncExternalStore(onVisibility, () => document.hidden);

  useEffect(() => {
    if (hidden) return;
    const leaving = new AbortController();
    const { signal } = leaving;
    const paint = throttled(() => setRevision((last) => last + 1), PAINT_MS);
    const refresh = throttled(
      () => void queries.invalidateQueries({ queryKey: ["run", run] }, { cancelRefetch: false }),
      REFRESH_MS,
    );
    function take(event: Brief) {
      held.timeline.take(event);
      held.after = event.seq ?? held.after;
      paint();
    }
    async function follow() {
      for (let more = true; more;) {
        const params = { path: { run }, query: { after: held.after } };
        const page = await got(api.GET("/api/runs/{run}/events", { params, signal }));
        if (signal.aborted) return;
        page.items.forEach(take);
        [held.after, more] = [page.next, page.more];
      }
      setLost(false);
      held.ended = await listen(run, held.after, signal, (event) => {
        take(event);
        if (event.seq) refresh();
      });
      await queries.invalidateQueries({ queryKey: ["run", run] });
    }
    void (async () => {
      while (!held.ended && !signal.aborted) {
        // Whatever went wrong, the page says that it is reconnecting, and does.
        await follow().catch(() => {});
        if (held.ended || signal.aborted) return;
        setLost(true);
        await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
      }
    })();
    return () => leaving.abort();
  }, [run, held, hidden]);

  return { timeline: held.timeline, revision, lost };
}
