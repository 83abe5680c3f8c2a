import { useInfiniteQuery } from "@tanstack/react-query";
import { ThumbsDown, ThumbsUp } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, got } from "../api/client";
import { Segments } from "../design/choices";
import { Card } from "../design/layout";
import { More } from "../design/More";
import { Loaded } from "../design/states";
import { When } from "../design/time";
import { runPath } from "../shell/address";

export function Opinions({ flow, version }: { flow?: string; version?: string }) {
  const [rating, setRating] = useState<"" | "up" | "down">("");
  const filter = { flow, version, rating: rating || undefined, limit: 8 };
  const query = useInfiniteQuery({
    queryKey: ["feedback", filter],
    queryFn: ({ pageParam }) => got(api.GET("/api/feedback", { params: { query: { ...filter, before: pageParam } } })),
    initialPageParam: null as number | null,
    getNextPageParam: (page) => page.next,
    select: ({ pages }) => pages.flatMap((page) => page.items),
  });
  return (
    <Card
      title="Latest feedback"
      aside={
        <Segments
          label="Rating"
          options={[
            ["", "All"],
            ["up", "Good"],
            ["down", "Bad"],
          ]}
          value={rating}
          onChange={setRating}
        />
      }
    >
      <Loaded query={query}>
        {(all) => (
          <ul className="opinions">
            {all.map(({ id, rating, comment, run, flow, user, by, at }) => (
              <li key={id}>
                <span className="tile" data-tone={rating === "up" ? "good" : "bad"}>
                  {rating === "up" ? (
                    <ThumbsUp role="img" aria-label="Good" />
                  ) : (
                    <ThumbsDown role="img" aria-label="Bad" />
                  )}
                </span>
                <div className="grow">
                  <p className={comment ? "prose" : "muted"} dir="auto">
                    {comment || "No comment"}
                  </p>
                  <div className="muted small clip">
                    {user ?? by} on <Link href={runPath(run)}>a run of {flow}</Link> · <When at={at} />
                  </div>
                </div>
              </li>
            ))}
            {!all.length && (
              <li className="muted">
                <p>
                  None yet. Your application sends it with <code>POST /api/runs/RUN/feedback</code>.
                </p>
              </li>
            )}
          </ul>
        )}
      </Loaded>
      <More query={query} />
    </Card>
  );
}
