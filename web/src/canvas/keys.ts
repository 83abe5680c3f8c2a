import { useEffect, useEffectEvent } from "react";

/** `typing` says that the key is meant for a field or a dialog. */
export function useKeys(handle: (event: KeyboardEvent, typing: boolean) => void) {
  const onKey = useEffectEvent((event: KeyboardEvent) =>
    handle(event, event.target instanceof Element && event.target.closest("input, textarea, select, dialog") !== null),
  );
  useEffect(() => {
    const over = new AbortController();
    addEventListener("keydown", (event) => onKey(event), { signal: over.signal });
    return () => over.abort();
  }, []);
}
