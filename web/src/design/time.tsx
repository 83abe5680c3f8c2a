import { useEffect, useState } from "react";
import { fromNow, moment } from "./format";

/** The time, renewed at this interval; or never, with null. */
export function useNow(interval: number | null) {
  const [, tick] = useState(0);
  useEffect(() => {
    if (interval === null) return;
    const timer = setInterval(() => tick((ticks) => ticks + 1), interval);
    return () => clearInterval(timer);
  }, [interval]);
  return Date.now();
}

export function When({ at }: { at: string }) {
  return (
    <time dateTime={at} title={moment(at)}>
      {fromNow(at, useNow(20_000))}
    </time>
  );
}
