import { createStore } from "./store";

export type Theme = "system" | "light" | "dark";

const KEY = "perdure.theme";
const theme = createStore((localStorage.getItem(KEY) ?? "system") as Theme);
document.documentElement.dataset.theme = theme.get();

export const useTheme = theme.use;

export function setTheme(chosen: Theme) {
  localStorage.setItem(KEY, chosen);
  document.documentElement.dataset.theme = chosen;
  theme.set(chosen);
}
