import { ArrowUp, Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import type { Schemas } from "../api/client";
import { Button } from "../design/Button";
import { isMapping, type Place, useOpened } from "./draft";
import { NameInput, type Role, Text } from "./Text";

export interface ValueProps {
  label: string;
  place: Place;
  value: unknown;
  role?: Role;
}

/** As in YAML, 5, true and null are not text unless they are in quotes. */
function parsed(text: string) {
  try {
    const value: unknown = JSON.parse(text);
    const inexact = typeof value === "number" && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER);
    return inexact || (typeof value === "object" && value !== null) ? text : value;
  } catch {
    return text;
  }
}

const spelt = (value: unknown) =>
  typeof value === "string" && parsed(value) === value ? value : (JSON.stringify(value) ?? "");

const SHAPES = { Text: "", Fields: {}, List: [] };

/** Any value: one piece of text or an expression, named fields, or a list. `optional`: emptied, it is taken out. */
export function Value({ optional, placeholder, ...props }: ValueProps & { optional?: boolean; placeholder?: string }) {
  const { editing } = useOpened();
  const { label, place, value, role } = props;
  const shape = Array.isArray(value) ? "List" : isMapping(value) ? "Fields" : "Text";
  const isBlank = shape === "Text" ? value === undefined || value === "" : !Object.keys(value as object).length;
  return (
    <div className="value">
      {shape === "Fields" && <Pairs {...props} />}
      {shape === "List" && <Items {...props} blank="" item={(item) => <Value {...item} />} />}
      {shape === "Text" && (
        <Text
          {...{ label, place, role, placeholder }}
          value={spelt(value)}
          onChange={(text) => editing.put(place, optional && !text ? undefined : parsed(text))}
        />
      )}
      {isBlank && role !== "condition" && (
        <select
          className="shape"
          aria-label={`Shape of ${label}`}
          value={shape}
          onChange={({ target }) => editing.put(place, SHAPES[target.value as typeof shape])}
        >
          {Object.keys(SHAPES).map((one) => (
            <option key={one}>{one}</option>
          ))}
        </select>
      )}
    </div>
  );
}

interface PairsProps extends ValueProps {
  /** Fields that are offered whether or not they are written. */
  parameters?: Schemas["Parameter"][];
  /** What one pair is called, and what a new one holds. */
  noun?: string;
  blank?: unknown;
  /** The values fit beside their names. */
  narrow?: boolean;
  item?: (props: ValueProps) => ReactNode;
}

export function Pairs({ label, place, value, role, parameters, noun = "field", blank = "", narrow, item }: PairsProps) {
  const { editing } = useOpened();
  const written = isMapping(value) ? value : {};
  const keys = Object.keys(written).filter((key) => !parameters?.some(({ name }) => name === key));
  const inner = (key: string) => ({ label: `${label} ${key}`, place: [...place, key], value: written[key], role });

  async function add(button: HTMLElement) {
    let name = noun;
    for (let number = 2; name in written; number++) name = `${noun}_${number}`;
    await editing.edit({ op: "put", place: [...place, name], value: blank });
    requestAnimationFrame(() => button.previousElementSibling?.querySelector("input")?.select());
  }

  return (
    <div className="pairs">
      {parameters?.map(({ name, type, required, description }) => (
        <div className="pair" key={name}>
          <div className="row parameter">
            <code className={required ? "required" : undefined}>{name}</code>
            <span className="clip type">{type}</span>
          </div>
          <Value {...inner(name)} optional placeholder={description ?? undefined} />
        </div>
      ))}
      {keys.map((key, at) => (
        // By position, so that a rename leaves the next field in focus; by count, so that a removal renews them all.
        <div className={narrow ? "pair narrow" : "pair"} key={`${at}/${keys.length}`}>
          <NameInput
            label={`Name of ${label} ${key}`}
            className={narrow ? "input mono" : "bare mono"}
            name={key}
            onRename={(name) => editing.edit({ op: "rename", place: [...place, key], name })}
          />
          {role === "condition" && at > 0 && (
            <button
              type="button"
              className="tiny raise"
              aria-label={`Try ${key} earlier`}
              title="Try it earlier"
              onClick={() => editing.edit({ op: "raise", place: [...place, key] })}
            >
              <ArrowUp />
            </button>
          )}
          <Remove {...inner(key)} />
          {item ? item(inner(key)) : <Value {...inner(key)} />}
        </div>
      ))}
      {!parameters && (
        <Button look="quiet" icon={Plus} onClick={({ currentTarget }) => add(currentTarget)}>
          Add {noun}
        </Button>
      )}
      {parameters?.length === 0 && !keys.length && <span className="muted small">It takes none.</span>}
    </div>
  );
}

export function Remove({ label, place }: Pick<ValueProps, "label" | "place">) {
  const { editing } = useOpened();
  return (
    <button
      type="button"
      className="tiny"
      aria-label={`Remove ${label}`}
      onClick={() => editing.edit({ op: "remove", place })}
    >
      <X />
    </button>
  );
}

export function Items(props: ValueProps & { blank: unknown; item: (props: ValueProps) => ReactNode }) {
  const { editing } = useOpened();
  const { label, place, value, role, blank, item } = props;
  // One item may be written in place of a list.
  const items = Array.isArray(value)
    ? value.map((value, at) => ({ label: `${label} ${at + 1}`, place: [...place, at], value, role }))
    : [{ label, place, value, role }].filter(() => value != null);
  return (
    <div className="pairs">
      {items.map((one, at) => (
        <div className="item" key={`${at}/${items.length}`}>
          {item(one)}
          <Remove {...one} />
        </div>
      ))}
      <Button
        look="quiet"
        icon={Plus}
        onClick={() => editing.edit({ op: "put", place: [...place, items.length], value: blank })}
      >
        Add item
      </Button>
    </div>
  );
}
