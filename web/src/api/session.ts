import { useQuery } from "@tanstack/react-query";

export type Role = "view" | "start" | "approve" | "edit" | "admin";

export const useSession = () => useQuery<{ name: string; roles: Role[] }>({ queryKey: ["session"] });

export function useCan(role: Role) {
  return useSession().data?.roles.some((held) => held === role || held === "admin") ?? false;
}
