import { navigate, usePathname, useSearch } from "wouter/use-browser-location";

type Choices = Record<string, string | null | undefined>;

export function address(path: string, choices: Choices) {
  const query = new URLSearchParams(Object.entries(choices).filter((pair): pair is [string, string] => !!pair[1]));
  return query.size ? `${path}?${query}` : path;
}

export const runPath = (run: string, step?: string | null) => address(`/runs/${encodeURIComponent(run)}`, { step });

/** A page's choices live in its address, so that it can be shared. The router's own hook would decode them twice. */
export function useChoices() {
  const chosen: Record<string, string | undefined> = Object.fromEntries(new URLSearchParams(useSearch()));
  const choose = (changes: Choices) =>
    navigate(address(location.pathname, { ...chosen, ...changes }), { replace: true });
  return [chosen, choose] as const;
}

/** The name or id that ends the path. It may hold a slash or a percent sign. */
export const useLastSegment = () => decodeURIComponent(usePathname().split("/").findLast(Boolean)!);
