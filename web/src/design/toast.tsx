import { Notice } from "./states";
import { createStore } from "./store";
import type { Tone } from "./tone";

const shown = createStore<{ id: number; text: string; tone: Tone }[]>([]);
let count = 0;

export function toast(text: string, tone: Tone = "good") {
  const id = ++count;
  shown.set([...shown.get(), { id, text, tone }]);
  setTimeout(() => shown.set(shown.get().filter((one) => one.id !== id)), tone === "good" ? 4000 : 9000);
}

export function Toasts() {
  return (
    <div className="toasts stack tight" aria-live="polite">
      {shown.use().map(({ id, text, tone }) => (
        <Notice key={id} tone={tone}>
          {text}
        </Notice>
      ))}
    </div>
  );
}

export const complain = (error: Error) => toast(error.message, "bad");
