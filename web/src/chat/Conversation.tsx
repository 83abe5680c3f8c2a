import { useInfiniteQuery, useMutation } from "@tanstack/react-query";
import { ArrowUp, MessagesSquare } from "lucide-react";
import { type KeyboardEvent, useState } from "react";
import { api, got, queries, type Schemas } from "../api/client";
import { useSession } from "../api/session";
import { Button } from "../design/Button";
import { More } from "../design/More";
import { blank, type Schema, SchemaForm } from "../design/SchemaForm";
import { Empty, Loaded, Notice } from "../design/states";
import { Turn, underWay } from "./Turn";

function Transcript({ session }: { session: string }) {
  const query = useInfiniteQuery({
    queryKey: ["messages", session],
    queryFn: ({ pageParam }) =>
      got(api.GET("/api/sessions/{session}/messages", { params: { path: { session }, query: { before: pageParam } } })),
    initialPageParam: null as number | null,
    getNextPageParam: ([oldest]) => (oldest && oldest.number > 1 ? oldest.number : null),
    select: ({ pages }) => pages.toReversed().flat(),
    refetchInterval: 3000,
  });
  return (
    <Loaded query={query}>
      {(messages) => (
        <div className="turns">
          <More query={query} />
          <ol className="stack" role="log" aria-label="Messages">
            {messages.map((message) => (
              <Turn key={message.number} message={message} live={message === messages.find(underWay)} />
            ))}
          </ol>
        </div>
      )}
    </Loaded>
  );
}

interface Props {
  flow: Schemas["FlowFile"];
  session: string | undefined;
  onBegin: (session: string) => void;
}

export function Conversation({ flow, session, onBegin }: Props) {
  const all = (flow.inputs ?? {}) as Schema;
  const { message: _, ...properties } = all.properties ?? {};
  const others = { ...all, properties };
  const [inputs, setInputs] = useState(() => blank(others));
  const [text, setText] = useState("");
  const workers = useSession().data?.workers;
  const send = useMutation({
    mutationFn: (message: string) =>
      got(
        api.POST("/api/chat", {
          body: { flow: flow.name, message, session, inputs: inputs as Record<string, unknown> },
        }),
      ),
    onSuccess(sent) {
      onBegin(sent.session);
      return Promise.all(
        [["sessions"], ["messages", sent.session]].map((queryKey) => queries.invalidateQueries({ queryKey })),
      );
    },
    onError: (_, message) => setText((typed) => message + typed),
  });
  function press(event: KeyboardEvent<HTMLTextAreaElement>) {
    // Enter also picks a word in an input method.
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    event.currentTarget.form!.requestSubmit();
  }
  return (
    <div className="conversation">
      <div className="transcript">
        {session ? (
          <Transcript session={session} />
        ) : (
          <Empty icon={MessagesSquare} title={`Talk to ${flow.name}`}>
            {flow.description} Each message starts a real run.
          </Empty>
        )}
      </div>
      <form
        className="turns stack tight"
        onSubmit={(event) => {
          event.preventDefault();
          if (!text.trim() || send.isPending) return;
          send.mutate(text);
          setText("");
        }}
      >
        {send.error && <Notice tone="bad">{send.error.message}</Notice>}
        {session && workers === 0 && <Notice tone="warn">No worker is running, so messages wait.</Notice>}
        {Object.keys(properties).length > 0 && (
          <details open className="other-inputs">
            <summary className="muted small">Other inputs</summary>
            <SchemaForm label="Other inputs" schema={others} value={inputs} onChange={setInputs} />
          </details>
        )}
        <div className="composer">
          <textarea
            className="input"
            rows={1}
            dir="auto"
            autoFocus
            aria-label="Message"
            placeholder="Write a message"
            value={text}
            onChange={({ target }) => setText(target.value)}
            onKeyDown={press}
          />
          <Button
            type="submit"
            look="primary"
            icon={ArrowUp}
            label="Send"
            needs="start"
            busy={send.isPending}
            disabled={!text.trim()}
          />
        </div>
      </form>
    </div>
  );
}
