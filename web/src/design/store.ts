import { useSyncExternalStore } from "react";

/** A value that lives outside React, with a hook that follows it. */
export function createStore<T>(value: T) {
  const listeners = new Set<() => void>();
  const get = () => value;
  function subscribe(listener: () => void) {
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }
  function set(next: T) {
    value = next;
    listeners.forEach((listener) => listener());
  }
  return { get, set, use: () => useSyncExternalStore(subscribe, get) };
}
