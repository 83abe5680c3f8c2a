import { useQuery } from "@tanstack/react-query";
import { MessagesSquare, Plus } from "lucide-react";
import { Link } from "wouter";
import { api, got } from "../api/client";
import { useFlows } from "../api/queries";
import { Button } from "../design/Button";
import { Select } from "../design/choices";
import { plural } from "../design/format";
import { Page } from "../design/layout";
import { Empty, Loaded } from "../design/states";
import { When } from "../design/time";
import { address, useChoices } from "../shell/address";
import "./chat.css";
import { Conversation } from "./Conversation";

function Sessions({ flow, named, current }: { flow: string; named: string; current: string | undefined }) {
  const query = useQuery({
    queryKey: ["sessions", named],
    queryFn: () => got(api.GET("/api/sessions", { params: { query: { flow: named } } })),
  });
  return (
    <nav className="wide-only" aria-label="Sessions">
      <h3>Your sessions</h3>
      <Loaded query={query}>
        {(sessions) =>
          sessions.length ? (
            sessions.map(({ id, messages, updated_at }) => (
              <Link key={id} href={address("/chat", { flow, session: id })} aria-current={id === current || undefined}>
                <div className="clip">{id}</div>
                <div className="muted small">
                  {plural(messages, "message")} · <When at={updated_at} />
                </div>
              </Link>
            ))
          ) : (
            <p className="muted small">None yet.</p>
          )
        }
      </Loaded>
    </nav>
  );
}

export default function ChatPage() {
  const [{ flow: name, session }, choose] = useChoices();
  const flows = useFlows();
  const talkers = flows.data?.filter(({ chat }) => chat) ?? [];
  const flow = talkers.find((one) => one.name === name) ?? talkers[0];
  const actions = flow && (
    <>
      <Select
        label="Flow"
        options={talkers.map(({ name }) => [name, name] as const)}
        value={flow.name}
        onChange={(flow) => choose({ flow, session: null })}
      />
      <Button icon={Plus} disabled={!session} onClick={() => choose({ session: null })}>
        New session
      </Button>
    </>
  );
  return (
    <Page fill title="Chat" about="Try a conversational flow as its users would." actions={actions}>
      <Loaded query={flows}>
        {() =>
          flow ? (
            <div className="chat">
              <Sessions flow={flow.name} named={flow.flow ?? flow.name} current={session} />
              <Conversation
                key={flow.name}
                flow={flow}
                session={session}
                onBegin={(session) => choose({ flow: flow.name, session })}
              />
            </div>
          ) : (
            <Empty icon={MessagesSquare} title="No flow can chat yet">
              Give one the input <code>message</code> and the output <code>reply</code>.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
