import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { api, got } from "./client";

export const useFlows = () => useQuery({ queryKey: ["flows"], queryFn: () => got(api.GET("/api/flows")) });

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
