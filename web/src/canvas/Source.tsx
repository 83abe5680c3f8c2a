import { memo, useEffect, useRef, useState } from "react";
import { useOpened } from "./draft";

const COLOURED_LINES = 3000;
const TOKEN = /(\{\{.*?\}\}|\{%.*?%\}|(?<=^\s*(?:- )?|[{,] ?)[\p{L}_][\p{L}\d_?-]*:(?=\s|$)|(?<=^[^"']*?)(?<!\S)#.*)/u;

const Line = memo(({ text, plain, problem }: { text: string; plain: boolean; problem?: string }) => (
  <div className={problem && "faulty"}>
    {(plain || text.length > 2000 ? [text] : text.split(TOKEN)).map((piece, at) => (
      <span key={at} className={at % 2 ? ({ "{": "json-text", "#": "muted" }[piece[0]!] ?? "json-atom") : undefined}>
        {piece}
      </span>
    ))}
  </div>
));

/** The file's own text: a clear text area that lies over a coloured copy. */
export function Source({ line }: { line: { at: number } | null }) {
  const { editing } = useOpened();
  const { draft, busy } = editing.use();
  const [typed, setTyped] = useState<string | null>(null);
  const area = useRef<HTMLTextAreaElement>(null);
  const text = typed ?? draft.text.replaceAll("\r\n", "\n");
  const lines = text.split("\n");
  const problems = new Map(busy ? [] : draft.problems.map(({ line, message }) => [line, message]));

  useEffect(() => {
    if (!line || !area.current) return;
    const start = lines.slice(0, line.at - 1).reduce((length, one) => length + one.length + 1, 0);
    area.current.setSelectionRange(start, start);
    area.current.focus({ preventScroll: true });
    area.current.previousElementSibling?.children[line.at - 1]?.scrollIntoView({ block: "center" });
  }, [line]);

  function change(value: string) {
    setTyped(value);
    // A text area gives bare line feeds, whatever the file has.
    editing.retype(draft.text.includes("\r\n") ? value.replaceAll("\n", "\r\n") : value);
  }

  return (
    <div className="source mono">
      <div>
        <div aria-hidden>
          {lines.map((one, at) => (
            <Line key={at} text={one} plain={lines.length > COLOURED_LINES} problem={problems.get(at + 1)} />
          ))}
        </div>
        <textarea
          ref={area}
          aria-label="YAML"
          spellCheck={false}
          value={text}
          onChange={(e) => change(e.target.value)}
        />
      </div>
    </div>
  );
}
