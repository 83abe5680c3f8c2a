import { useQuery } from "@tanstack/react-query";
import { ArrowLeft, CircleCheck, Inbox } from "lucide-react";
import { Link } from "wouter";
import { runQuery, useRequests } from "../api/queries";
import { Badge } from "../design/Badge";
import { plural } from "../design/format";
import { Facts, Page } from "../design/layout";
import { More } from "../design/More";
import { Empty, Loaded } from "../design/states";
import { When } from "../design/time";
import { runPath, useChoices } from "../shell/address";
import { Trail, Votes } from "./context";
import { Decide } from "./Decide";
import "./inbox.css";
import { KINDS, type Request, requestPath } from "./kinds";

const SOON_MS = 24 * 3600 * 1000;

function Deadline({ at }: { at: string }) {
  return (
    <Badge tone={Date.parse(at) - Date.now() < SOON_MS ? "warn" : "neutral"}>
      <span>
        Expires <When at={at} />
      </span>
    </Badge>
  );
}

function Item({ request, current }: { request: Request; current: boolean }) {
  const { icon: Icon, tone, name } = KINDS[request.kind];
  return (
    <Link href={requestPath(request)} aria-current={current || undefined}>
      <span className="tile" data-tone={tone} title={name}>
        <Icon />
      </span>
      <span className="grow stack tight">
        <span className="strong" dir="auto">
          {request.title}
        </span>
        <span className="muted small clip">
          {request.flow} · <When at={request.opened_at} />
          {request.quorum > 1 && ` · ${request.votes.length} of ${request.quorum} votes`}
        </span>
        {request.deadline && (
          <span>
            <Deadline at={request.deadline} />
          </span>
        )}
      </span>
    </Link>
  );
}

function Opened({ request }: { request: Request }) {
  const { tone, name } = KINDS[request.kind];
  return (
    <article className="request stack">
      <Link className="row back" href="/inbox">
        <ArrowLeft />
        All requests
      </Link>
      <div className="row wrap">
        <Badge tone={tone}>{name}</Badge>
        {request.deadline && <Deadline at={request.deadline} />}
      </div>
      <h2 className="request-title prose" dir="auto">
        {request.title}
      </h2>
      <Facts
        of={{
          Flow: request.flow,
          Run: <Link href={runPath(request.run, request.node)}>{request.run}</Link>,
          Asked: <When at={request.opened_at} />,
          For: request.approvers.join(", "),
        }}
      />
      <Decide request={request} />
      {request.quorum > 1 && <Votes request={request} />}
      {request.trail.length > 0 && <Trail request={request} />}
    </article>
  );
}

function Chosen({ run, id }: { run: string; id: string | undefined }) {
  const query = useQuery({ ...runQuery(run), refetchInterval: 3000 });
  return (
    <Loaded query={query}>
      {({ waiting }) => {
        const request = waiting.find((one) => one.id === id);
        if (request) return <Opened key={request.opened_at} request={request} />;
        const ways = (
          <div className="row">
            <Link className="button" href="/inbox">
              All requests
            </Link>
            <Link className="button" href={runPath(run)}>
              See the run
            </Link>
          </div>
        );
        return (
          <Empty icon={CircleCheck} tone="good" title="This request is closed" action={ways}>
            It needs nothing more from you.
          </Empty>
        );
      }}
    </Loaded>
  );
}

export default function InboxPage() {
  const requests = useRequests();
  const [{ run, request: id }] = useChoices();
  const waiting = requests.data?.length ?? 0;
  const about = waiting
    ? `${requests.hasNextPage ? "Over " : ""}${plural(waiting, "request")}, the oldest first.`
    : "What runs need from people.";
  return (
    <Page fill title="Inbox" about={about}>
      <Loaded query={requests}>
        {(all) =>
          all.length || run ? (
            <div className={run ? "inbox chosen" : "inbox"}>
              <nav aria-label="Requests">
                {all.map((one) => (
                  <Item key={requestPath(one)} request={one} current={one.run === run && one.id === id} />
                ))}
                {!all.length && <p className="muted padded">Nothing else is waiting.</p>}
                <More query={requests} />
              </nav>
              <div>
                {/* None is chosen for the reader: a second click must never land on the next request. */}
                {run ? (
                  <Chosen key={`${run}\n${id}`} run={run} id={id} />
                ) : (
                  <Empty icon={Inbox} title="Choose a request">
                    You will see what it lets happen, and how the run got there.
                  </Empty>
                )}
              </div>
            </div>
          ) : (
            <Empty icon={CircleCheck} tone="good" title="Nothing is waiting">
              Approvals and questions from runs show up here.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
