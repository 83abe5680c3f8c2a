import { Copy } from "lucide-react";
import { memo, useMemo, useState } from "react";
import { Button } from "./Button";
import { count } from "./format";
import { toast } from "./toast";

const SHOWN = 20_000;
const TOKEN = /("(?:[^"\\]|\\.)*":?|-?\d[\d.e+-]*|true|false|null)/;

function coloured(json: string) {
  return json.split(TOKEN).map((piece, at) => {
    if (at % 2 === 0) return piece;
    const kind = piece.endsWith(":") ? "key" : piece.startsWith('"') ? "text" : "atom";
    return (
      <span key={at} className={`json-${kind}`}>
        {piece}
      </span>
    );
  });
}

/** Any value from a user, a model or a tool. It is only ever shown as text. */
export const Data = memo(({ value }: { value: unknown }) => {
  const [whole, setWhole] = useState(false);
  const isText = typeof value === "string" && value !== "";
  const text = useMemo(() => (isText ? value : JSON.stringify(value ?? null, null, 2)), [value, isText]);
  const shown = whole ? text : text.slice(0, SHOWN);

  const copy = () => navigator.clipboard.writeText(text).then(() => toast("Copied."));
  return (
    <div className="data">
      {isText ? (
        <p className="prose" dir="auto">
          {shown}
        </p>
      ) : (
        <pre className="prose">{whole ? shown : coloured(shown)}</pre>
      )}
      {shown.length < text.length && (
        <Button look="quiet" onClick={() => setWhole(true)}>
          Show all {count(text.length)} characters
        </Button>
      )}
      {window.isSecureContext && <Button look="quiet" icon={Copy} label="Copy" onClick={copy} />}
    </div>
  );
});

/** Text that a model is still writing. Its end stays in view. */
export function Streamed({ text }: { text: string }) {
  return (
    <div className="data streamed">
      <p className="prose caret" dir="auto">
        {text.slice(-SHOWN)}
      </p>
    </div>
  );
}
