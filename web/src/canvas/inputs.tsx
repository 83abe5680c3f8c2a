import { ChevronRight, X } from "lucide-react";
import { type ReactNode, useId, useState } from "react";
import { useTyped } from "./Text";

interface LineProps {
  label: string;
  text: string;
  placeholder: string;
  choices?: string[];
  onChange: (text: string) => void;
}

export function Line({ label, text, placeholder, choices = [], onChange }: LineProps) {
  const [id, [typed, setTyped, watch]] = [useId(), useTyped(text)];
  return (
    <>
      <input
        {...{ placeholder, ...watch }}
        className="input"
        aria-label={label}
        list={choices.length ? id : undefined}
        spellCheck={false}
        value={typed}
        onChange={({ target }) => (setTyped(target.value), onChange(target.value))}
      />
      <datalist id={id}>
        {choices.map((choice) => (
          <option key={choice} value={choice} />
        ))}
      </datalist>
    </>
  );
}

interface ChipsProps {
  label: string;
  chosen: string[];
  choices?: string[];
  /** Nothing but the choices can be added. */
  closed?: boolean;
  onChange: (chosen: string[]) => void;
}

export function Chips({ label, chosen, choices = [], closed, onChange }: ChipsProps) {
  const [id, [typed, setTyped]] = [useId(), useState("")];
  const left = choices
    .filter((choice) => !chosen.includes(choice))
    .map((choice) => <option key={choice}>{choice}</option>);
  function add(text: string) {
    if (text.trim() && !chosen.includes(text.trim())) onChange([...chosen, text.trim()]);
    setTyped("");
  }
  return (
    <div className="chips input">
      {chosen.map((one, at) => (
        <span className="chip" key={at}>
          <span className="clip">{one}</span>
          <button
            type="button"
            aria-label={`Remove ${one} from ${label}`}
            onClick={() => onChange(chosen.toSpliced(at, 1))}
          >
            <X />
          </button>
        </span>
      ))}
      {closed ? (
        <select aria-label={`Add to ${label}`} value="" onChange={({ target }) => add(target.value)}>
          <option value="">Add…</option>
          {left}
        </select>
      ) : (
        <>
          <input
            aria-label={`Add to ${label}`}
            placeholder="Add…"
            list={id}
            value={typed}
            onChange={({ target }) => setTyped(target.value)}
            onKeyDown={({ key }) => key === "Enter" && add(typed)}
            onBlur={() => add(typed)}
          />
          <datalist id={id}>{left}</datalist>
        </>
      )}
    </div>
  );
}

export function More({ title, children }: { title: string; children: ReactNode }) {
  return (
    <details className="folded">
      <summary>
        <ChevronRight />
        {title}
      </summary>
      <div className="settings">{children}</div>
    </details>
  );
}
