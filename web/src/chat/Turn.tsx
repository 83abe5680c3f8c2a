import { useEffect, useState } from "react";
import { Link } from "wouter";
import { queries, type Schemas } from "../api/client";
import { Notice } from "../design/states";
import { runPath } from "../shell/address";

type Message = Schemas["Message"];

interface Answer {
  said: string[];
  draft: string;
}

const NOTHING: Answer = { said: [], draft: "" };

export const underWay = ({ status }: Message) => status === "queued" || status === "running";

/** The answer as it is written. The server tells it from its start each time that the browser connects. */
function useAnswer({ session, number }: Message, live: boolean) {
  const [answer, setAnswer] = useState(NOTHING);
  useEffect(() => {
    if (!live) return;
    const source = new EventSource(`/api/sessions/${encodeURIComponent(session)}/messages/${number}/stream`);
    source.onopen = () => setAnswer(NOTHING);
    source.onmessage = ({ data }) => {
      const { kind, text = "", offset = 0 } = JSON.parse(data);
      // The offset counts code points.
      setAnswer(({ said, draft }) =>
        kind === "text"
          ? { said, draft: [...draft].slice(0, offset).join("") + text }
          : { said: [...said, text], draft: "" },
      );
    };
    source.addEventListener("end", () => {
      source.close();
      void queries.invalidateQueries({ queryKey: ["messages", session] });
    });
    return () => source.close();
  }, [session, number, live]);
  return answer;
}

/** A message and what the flow said to it. A session answers in order, so only one turn is `live`. */
export function Turn({ message, live }: { message: Message; live: boolean }) {
  const answer = useAnswer(message, live);
  const said = live ? answer.said : (message.said ?? []).map(({ text }) => text);
  return (
    <li className="stack tight">
      <p className="bubble mine prose" dir="auto">
        {message.text}
      </p>
      {said.map((text, at) => (
        <p key={at} className="bubble prose" dir="auto">
          {text}
        </p>
      ))}
      {live && (
        <p className="bubble prose caret" dir="auto" aria-busy>
          {answer.draft}
        </p>
      )}
      {message.error && <Notice tone="bad">{message.error.message}</Notice>}
      <span className="muted small">
        {message.status === "waiting" && "It waits for a decision or an event. "}
        {message.run && (
          <Link className="muted" href={runPath(message.run)}>
            See the run
          </Link>
        )}
      </span>
    </li>
  );
}
