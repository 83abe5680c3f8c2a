import {
  ChartColumn,
  Inbox,
  ListChecks,
  LogOut,
  MessagesSquare,
  Monitor,
  Moon,
  PenTool,
  Rocket,
  Sun,
  Workflow,
} from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { useRequests } from "../api/queries";
import { signOut, useSession } from "../api/session";
import { Button } from "../design/Button";
import { Segments } from "../design/choices";
import { plural } from "../design/format";
import { setTheme, useTheme } from "../design/theme";

const PLACES = [
  ["/flows", "Flows", Workflow],
  ["/canvas", "Canvas", PenTool],
  ["/runs", "Runs", ListChecks],
  ["/inbox", "Inbox", Inbox],
  ["/releases", "Releases", Rocket],
  ["/dashboard", "Dashboard", ChartColumn],
  ["/chat", "Chat", MessagesSquare],
] as const;

const THEMES = [
  ["system", <Monitor role="img" aria-label="System" />],
  ["light", <Sun role="img" aria-label="Light" />],
  ["dark", <Moon role="img" aria-label="Dark" />],
] as const;

export function Brand() {
  return (
    <div className="brand">
      <img src="/icon.svg" width={24} height={24} alt="" />
      Perdure
    </div>
  );
}

export function Shell({ children }: { children: ReactNode }) {
  const [location] = useLocation();
  const session = useSession().data;
  const requests = useRequests();
  const waiting = requests.data?.length ?? 0;
  return (
    <div className="shell">
      <a className="skip button" href="#content">
        Skip to content
      </a>
      <aside className="side">
        <Brand />
        <nav aria-label="Pages">
          {PLACES.filter(([path]) => path !== "/canvas" || session?.roles.includes("edit")).map(
            ([path, name, Icon]) => {
              const here = location.startsWith(path);
              return (
                <Link
                  key={path}
                  href={path}
                  className={here ? "here" : undefined}
                  aria-current={here ? "page" : undefined}
                >
                  <Icon />
                  {name}
                  {path === "/inbox" && waiting > 0 && (
                    <span className="tally">
                      {waiting}
                      {requests.hasNextPage && "+"}
                    </span>
                  )}
                </Link>
              );
            },
          )}
        </nav>
        <div className="account">
          {session && (
            <div
              className="row small workers wide-only"
              data-tone={session.workers ? "good" : "warn"}
              title={session.workers ? undefined : "Runs wait until “perdure up” or “perdure worker” is running."}
            >
              <span className="clip">{session.project}</span>
              <span className="muted">{session.workers ? plural(session.workers, "worker") : "no worker"}</span>
            </div>
          )}
          <Segments label="Theme" options={THEMES} value={useTheme()} onChange={setTheme} />
          <div className="row">
            <div className="grow small wide-only">
              <div className="clip strong">{session?.name}</div>
              <div className="clip muted" title={session?.roles.join(", ")}>
                {session?.roles.includes("admin") ? "admin" : session?.roles.join(", ")}
              </div>
            </div>
            <Button look="quiet" icon={LogOut} label="Sign out" onClick={signOut} />
          </div>
        </div>
      </aside>
      <main id="content" tabIndex={-1}>
        {children}
      </main>
    </div>
  );
}
