import { useId } from "react";
import { JsonInput } from "../design/SchemaForm";
import { isMapping, useOpened, type Written } from "./draft";
import { More } from "./inputs";
import { Pairs, type ValueProps } from "./Value";

const TYPES: [string, unknown][] = [
  ["Text", "string"],
  ["Number", "number"],
  ["Whole number", "integer"],
  ["Yes or no", "boolean"],
  ["Anything", "any"],
  ["List of text", ["string"]],
  ["List of numbers", ["number"]],
  ["Fields", { field: "string" }],
  ["List of fields", [{ field: "string" }]],
  ["JSON Schema", { type: "string", default: "" }],
];

const isFields = (type: unknown) =>
  isMapping(type) && !["type", "anyOf", "oneOf", "enum", "$ref"].some((key) => key in type);

function nameOf(type: unknown) {
  if (isFields(type)) return "Fields";
  if (Array.isArray(type) && isFields(type[0])) return "List of fields";
  if (isMapping(type)) return "JSON Schema";
  const spelt = JSON.stringify(type)?.replace(/["?]/g, "") ?? "";
  return TYPES.find(([, one]) => JSON.stringify(one).replaceAll('"', "") === spelt)?.[0] ?? spelt;
}

export function TypedFields(props: ValueProps & { noun?: string }) {
  return <Pairs {...props} narrow blank="string" item={(field) => <TypeField {...field} isField />} />;
}

/** A type of the flow's own language. A field's may be optional; a setting's may be left out. */
export function TypeField({ label, place, value, isField }: ValueProps & { isField?: boolean }) {
  const { editing } = useOpened();
  const [id, name] = [useId(), nameOf(value ?? undefined)];
  const optional = typeof value === "string" && value.endsWith("?");
  const word = typeof value === "string" ? value.replace(/\?$/, "") : null;
  return (
    <div className="typed">
      <div className="row">
        <select
          className="input"
          aria-label={isField ? `Type of ${label}` : label}
          value={name}
          onChange={({ target }) => editing.put(place, TYPES.find(([one]) => one === target.value)?.[1])}
        >
          {!isField && <option value="">Not declared</option>}
          {[...new Set([...TYPES.map(([one]) => one), name])].filter(Boolean).map((one) => (
            <option key={one}>{one}</option>
          ))}
        </select>
        {isField && word && (
          <button
            type="button"
            className="optional"
            aria-label={`${label} is optional`}
            title={optional ? "Optional" : "Required. Click to make it optional."}
            aria-pressed={optional}
            onClick={() => editing.put(place, optional ? word : `${word}?`)}
          >
            ?
          </button>
        )}
      </div>
      {name === "Fields" && <TypedFields {...{ label, place, value }} />}
      {name === "List of fields" && <TypedFields label={label} place={[...place, 0]} value={(value as unknown[])[0]} />}
      {name === "JSON Schema" && (
        <More title={`Schema of ${(value as Written).type ?? "a choice"}`}>
          <label className="unseen" htmlFor={id}>
            Schema of {label}
          </label>
          <JsonInput
            id={id}
            value={value}
            onChange={(schema) => nameOf(schema) === name && editing.put(place, schema)}
          />
        </More>
      )}
    </div>
  );
}
