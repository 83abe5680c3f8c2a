import { useMutation, useQuery } from "@tanstack/react-query";
import { Compass } from "lucide-react";
import { lazy, Suspense, useEffect } from "react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";
import { navigate, useLocationProperty } from "wouter/use-browser-location";
import { sessionQuery, signIn } from "../api/session";
import { Empty, Loaded, Loading } from "../design/states";
import { Toasts } from "../design/toast";
import { Boundary } from "./Boundary";
import { Shell } from "./Shell";
import { SignIn } from "./SignIn";

const PAGES = {
  "/flows": lazy(() => import("../flows/FlowsPage")),
  "/flows/*": lazy(() => import("../flows/FlowPage")),
  "/runs": lazy(() => import("../runs/RunsPage")),
  "/runs/*": lazy(() => import("../run/RunPage")),
  "/inbox": lazy(() => import("../inbox/InboxPage")),
  "/releases": lazy(() => import("../releases/ReleasesPage")),
  "/releases/*": lazy(() => import("../releases/ReleasePage")),
  "/dashboard": lazy(() => import("../dashboard/DashboardPage")),
  "/chat": lazy(() => import("../chat/ChatPage")),
  "/canvas/*?": lazy(() => import("../canvas/CanvasPage")),
};

function Pages() {
  const [path] = useLocation();
  return (
    <Boundary key={path.split("/", 2)[1]}>
      <Suspense fallback={<Loading />}>
        <Switch>
          <Route path="/">
            <Redirect to="/flows" replace />
          </Route>
          {Object.entries(PAGES).map(([pattern, page]) => (
            <Route key={pattern} path={pattern} component={page} />
          ))}
          <Route>
            <Empty icon={Compass} title="There is no such page" action={<Link href="/flows">See the flows</Link>} />
          </Route>
        </Switch>
      </Suspense>
    </Boundary>
  );
}

export function App() {
  const session = useQuery({ ...sessionQuery, refetchInterval: ({ state }) => (state.data ? 15_000 : false) });
  const { mutate: enter, isPending, error } = useMutation({ mutationFn: signIn });
  const key = useLocationProperty(() => new URLSearchParams(location.hash.slice(1)).get("key"));
  useEffect(() => {
    if (!key) return;
    enter(key);
    // The secret must not stay in the history, or in an address that gets copied.
    navigate(location.pathname + location.search, { replace: true });
  }, [key, enter]);
  if (key || isPending) return null;
  return (
    <>
      <Loaded query={session}>
        {(me) =>
          me ? (
            <Shell>
              <Pages />
            </Shell>
          ) : (
            <SignIn error={error} onSubmit={enter} />
          )
        }
      </Loaded>
      <Toasts />
    </>
  );
}
