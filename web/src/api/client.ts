import { QueryClient } from "@tanstack/react-query";
import createClient from "openapi-fetch";
import { parseJson } from "../design/values";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

export const SESSION = ["session"];

/** A refusal by the server. A status of 0 means that it could not be reached. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    readonly problems: Schemas["Problem"][] = [],
  ) {
    super(message);
  }

  /** The same request may succeed later. */
  get passing() {
    return this.status === 0 || this.status === 429 || this.status > 500;
  }
}

export const queries = new QueryClient({
  defaultOptions: {
    queries: {
      retry: (failures, error) => failures < 2 && error instanceof ApiError && error.passing,
      // The server may be on this machine, whatever the browser thinks of the network.
      networkMode: "always",
    },
    mutations: { networkMode: "always" },
  },
});

export const api = createClient<paths>();

api.use({
  async onResponse({ response, schemaPath }) {
    if (response.ok) {
      response.json = async () => parseJson(await response.text());
      return;
    }
    // Neither an old link nor an answer from before signing in means that the cookie is bad.
    if (response.status === 401 && !["/api/me", "/api/sign-in"].includes(schemaPath))
      queries.setQueryData(SESSION, null);
    // A proxy's error page is not our JSON.
    const { error }: Partial<Schemas["Failed"]> = await response.json().catch(() => ({}));
    const message = error?.message ?? `The server answered ${response.status}.`;
    throw new ApiError(response.status, error?.code ?? "unknown", message, error?.problems);
  },
  onError: ({ request }) =>
    request.signal.aborted ? undefined : new ApiError(0, "unreachable", "The server can't be reached."),
});

/** The body of an answer. A refusal has been thrown as an ApiError by then. */
export const got = async <T>(answer: Promise<{ data?: T }>) => (await answer).data as T;
