import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { api, got, type Schemas } from "./client";

export const useFlows = () => useQuery({ queryKey: ["flows"], queryFn: () => got(api.GET("/api/flows")) });

/** The flow's file; or, with `deployed`, what a start by its name would run. */
export const useFlow = ({ name, version }: Schemas["FlowFile"], deployed = false) =>
  useQuery({
    queryKey: ["flow", name, version, deployed],
    queryFn: () => got(api.GET("/api/flows/{name}", { params: { path: { name }, query: { deployed } } })),
    gcTime: 0,
  });

export const useVersion = (version: string) =>
  useQuery({
    queryKey: ["version", version],
    queryFn: () => got(api.GET("/api/versions/{version}", { params: { path: { version } } })),
    staleTime: Infinity,
  });

export const useRequests = () =>
  useInfiniteQuery({
    queryKey: ["inbox"],
    queryFn: ({ pageParam }) => got(api.GET("/api/inbox", { params: { query: { after: pageParam } } })),
    initialPageParam: null as string | null,
    getNextPageParam: (page) => page.next,
    select: ({ pages }) => pages.flatMap((page) => page.items),
    refetchInterval: 5000,
  });

export const runQuery = (run: string) => ({
  queryKey: ["run", run],
  queryFn: () => got(api.GET("/api/runs/{run}", { params: { path: { run } } })),
});

export const useRuns = (filter: { flow?: string; status?: Schemas["Run"]["status"]; limit?: number }) =>
  useInfiniteQuery({
    queryKey: ["runs", filter],
    queryFn: ({ pageParam }) => got(api.GET("/api/runs", { params: { query: { ...filter, before: pageParam } } })),
    initialPageParam: null as string | null,
    getNextPageParam: (page) => page.next,
    select: ({ pages }) => pages.flatMap((page) => page.items),
    // Each refresh fetches every page that is shown.
    refetchInterval: ({ state }) => 3000 * (state.data?.pages.length ?? 1),
  });
