import { useQuery } from "@tanstack/react-query";
import { api, ApiError, got, queries, type Schemas, SESSION } from "./client";

export type Role = Schemas["Me"]["roles"][number];

async function me() {
  try {
    return await got(api.GET("/api/me"));
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) return null;
    throw error;
  }
}

export const sessionQuery = { queryKey: SESSION, queryFn: me, staleTime: Infinity };

/** Null when nobody is signed in. */
export const useSession = () => useQuery(sessionQuery);

export const useCan = (role: Role) => useSession().data?.roles.includes(role) ?? false;

export async function signIn(key: string) {
  await api.POST("/api/sign-in", { body: { key } });
  await queries.resetQueries();
}

export async function signOut() {
  await api.POST("/api/sign-out");
  // A fresh page holds nothing of what was seen.
  location.assign("/");
}
