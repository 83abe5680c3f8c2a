import { useQuery } from "@tanstack/react-query";
import { Braces, LogIn } from "lucide-react";
import { type KeyboardEvent, useEffect, useId, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { api, got } from "../api/client";
import { KindIcon } from "../graph/kinds";
import { type Place, useOpened } from "./draft";

const OFFERED = 200;
const EXPRESSION = /(\{\{[^]{0,500}?\}\}|\{%[^]{0,500}?%\})/;

export type Role = "template" | "condition" | "type";

/** What is typed shows at once. The draft's own value takes over when it changes while the field is not in use. */
export function useTyped(value: string) {
  const [text, setText] = useState(value);
  const focused = useRef(false);
  useEffect(() => void (focused.current || setText(value)), [value]);
  const watch = { onFocus: () => (focused.current = true), onBlur: () => (focused.current = false) };
  return [text, setText, watch] as const;
}

interface NameProps {
  label: string;
  name: string;
  className?: string;
  /** Resolves to nothing if the name was refused. */
  onRename: (name: string) => Promise<unknown> | undefined;
}

/** A key. It changes when the field is left, since half a name would be followed through the whole flow. */
export function NameInput({ label, name, className = "input mono", onRename }: NameProps) {
  async function commit(input: HTMLInputElement) {
    const typed = input.value.trim();
    if (!typed || typed === name || !(await onRename(typed))) input.value = name;
  }
  return (
    <input
      key={name}
      className={className}
      aria-label={label}
      spellCheck={false}
      defaultValue={name}
      onBlur={({ target }) => commit(target)}
      onKeyDown={({ key, currentTarget }) => key === "Enter" && currentTarget.blur()}
    />
  );
}

interface Props {
  label: string;
  place: Place;
  value: string;
  role?: Role;
  rows?: number;
  mono?: boolean;
  placeholder?: string;
  onChange: (text: string) => void;
}

/** Text. Where it may hold expressions, a picker offers the values in scope. */
export function Text({ label, place, value, role, rows = 1, mono, placeholder, onChange }: Props) {
  const { editing } = useOpened();
  const [text, setText, watch] = useTyped(value);
  const [caret, setCaret] = useState<number | null>(null);
  const [active, setActive] = useState(0);
  const [area, list] = [useRef<HTMLTextAreaElement>(null), useId()];
  const scope = useQuery({
    queryKey: ["scope", editing.file, place],
    queryFn: async () => got(api.POST("/api/canvas/scope", { body: { ...(await editing.settled()), place } })),
    enabled: caret !== null,
    gcTime: 0,
  });

  const inside = (before: string) =>
    /\{[{%](?![^]*[}%]\})/.test(before) || (role === "condition" && !before.includes("{{"));
  const before = text.slice(0, caret ?? 0);
  const word = inside(before) ? (/[\p{L}\d_.]*$/u.exec(before.slice(-200))?.[0] ?? "") : "";
  const offered = (caret === null || scope.isFetching ? [] : (scope.data ?? []))
    .filter(({ expression }) => expression.toLowerCase().includes(word.toLowerCase()))
    .slice(0, OFFERED);

  function type(input: HTMLTextAreaElement) {
    const typed = input.value.slice(0, input.selectionStart);
    setText(input.value);
    onChange(input.value);
    setActive(0);
    setCaret(
      role && inside(typed) && /(\{\{ ?|(?<![\w'"])[\p{L}_][\p{L}\d_.]*)$/u.test(typed.slice(-200))
        ? typed.length
        : null,
    );
  }

  function insert(expression: string) {
    const [start, rest] = [before.slice(0, before.length - word.length), text.slice(caret!)];
    const open = /\{\{(?![^]*\}\})/.test(start) && !/^[^{]*\}\}/.test(rest);
    const put = inside(before)
      ? `${start.endsWith("{{") ? " " : ""}${expression}${open ? " }}" : ""}`
      : `{{ ${expression} }}`;
    flushSync(() => {
      setText(start + put + rest);
      setCaret(null);
    });
    onChange(start + put + rest);
    area.current!.setSelectionRange((start + put).length, (start + put).length);
  }

  function steer(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (["Escape", "ArrowLeft", "ArrowRight"].includes(event.key)) return setCaret(null);
    if (!offered[active] || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (step) setActive((active + step + offered.length) % offered.length);
    else insert(offered[active].expression);
  }

  function toggle() {
    const input = area.current!;
    if (document.activeElement !== input) input.setSelectionRange(text.length, text.length);
    input.focus();
    setActive(0);
    setCaret(caret === null ? input.selectionStart : null);
  }

  return (
    <div className={role ? "text picks" : "text"}>
      <textarea
        ref={area}
        className={`input ${mono || role === "condition" ? "mono" : ""}`}
        style={{ minHeight: 14 + 20 * rows }}
        aria-label={label}
        aria-controls={offered.length ? list : undefined}
        aria-activedescendant={offered.length ? `${list}${active}` : undefined}
        rows={rows}
        spellCheck={false}
        placeholder={placeholder}
        value={text}
        onChange={({ target }) => type(target)}
        onKeyDown={steer}
        onClick={() => setCaret(null)}
        onFocus={watch.onFocus}
        onBlur={() => (watch.onBlur(), setCaret(null))}
      />
      {role === "template" && (
        <div className="marks prose" aria-hidden>
          {text.split(EXPRESSION).map((piece, at) => (at % 2 ? <mark key={at}>{piece}</mark> : piece))}
        </div>
      )}
      {role && (
        <button
          type="button"
          aria-label={`Pick a value for ${label}`}
          title="Pick a value, or type {{"
          onMouseDown={(event) => event.preventDefault()}
          onClick={toggle}
        >
          <Braces />
        </button>
      )}
      {offered.length > 0 && (
        <ul
          id={list}
          className="picker"
          role="listbox"
          aria-label="Values in scope"
          onMouseDown={(e) => e.preventDefault()}
        >
          {offered.map(({ expression, type, kind, depth }, at) => (
            <li
              key={expression}
              id={`${list}${at}`}
              ref={(item) => void (at === active && item?.scrollIntoView({ block: "nearest" }))}
              role="option"
              aria-selected={at === active}
              onClick={() => insert(expression)}
            >
              <span className="giver">{(!depth || word) && (kind ? <KindIcon bare type={kind} /> : <LogIn />)}</span>
              <code className={depth ? "clip" : "clip strong"}>{expression}</code>
              <span className="clip type" title={type}>
                {type}
              </span>
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}
