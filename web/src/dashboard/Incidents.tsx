import { useMutation, useQuery } from "@tanstack/react-query";
import { api, got } from "../api/client";
import { Button } from "../design/Button";
import { count } from "../design/format";
import { Notice } from "../design/states";
import { When } from "../design/time";
import { complain } from "../design/toast";

export function Incidents() {
  const query = useQuery({
    queryKey: ["incidents"],
    queryFn: () => got(api.GET("/api/incidents")),
    refetchInterval: 10_000,
  });
  const resolve = useMutation({
    mutationFn: (rule: string) => api.POST("/api/alerts/{rule}/resolve", { params: { path: { rule } } }),
    onError: complain,
    onSettled: () => query.refetch(),
  });
  return query.data
    ?.filter(({ closed_at }) => !closed_at)
    .map(({ id, rule, tier, flow, runs, failed, fallback, opened_at }) => (
      <Notice
        key={id}
        tone="bad"
        action={
          <Button needs="edit" busy={resolve.isPending} onClick={() => resolve.mutate(rule)}>
            Resolve
          </Button>
        }
      >
        <span className="strong">{rule}</span> opened <When at={opened_at} /> and is at tier {tier}: {count(failed)} of{" "}
        {count(runs)} runs of {flow} failed.
        {fallback && ` New runs go to ${fallback} until it is resolved.`}
      </Notice>
    ));
}
