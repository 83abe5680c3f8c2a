import { Plus, X } from "lucide-react";
import { useState } from "react";
import { Button } from "./Button";
import { sentence } from "./format";
import { Field } from "./layout";
import { parseJson } from "./values";

export interface Schema {
  type?: string | string[];
  description?: string;
  default?: unknown;
  enum?: unknown[];
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  anyOf?: Schema[];
  minimum?: number;
  maximum?: number;
}

interface Props {
  schema: Schema;
  /** Undefined stands for a field that is left out. */
  value: unknown;
  onChange: (value: unknown) => void;
  label: string;
  required?: boolean;
}

/** The one type that a schema allows besides null, if there is just one. */
function narrowed(schema: Schema): Schema & { nullable: boolean } {
  const all = schema.anyOf ?? [schema.type].flat().map((type) => ({ type }));
  const others = all.filter(({ type }) => type !== "null");
  return {
    ...schema,
    ...(others.length === 1 ? others[0] : { type: undefined }),
    nullable: others.length < all.length,
  };
}

/** What a form for this schema starts with. */
export function blank(schema: Schema): unknown {
  const { type, properties, required, nullable } = narrowed(schema);
  if (schema.default !== undefined) return schema.default;
  if (nullable) return null;
  if (!properties) return type === "array" ? [] : type === "boolean" ? false : undefined;
  const filled = Object.entries(properties).filter(([name, field]) => required?.includes(name) || "default" in field);
  return Object.fromEntries(filled.map(([name, field]) => [name, blank(field)]));
}

/** Fields for a JSON Schema. Inside a form, the browser holds back a submit until they are valid. */
export function SchemaForm(props: Props) {
  const schema = narrowed(props.schema);
  return schema.properties ? <Members {...props} schema={schema} /> : <Member required {...props} />;
}

function Members({ schema, value, onChange }: Props) {
  const fields = (value ?? {}) as Record<string, unknown>;
  return (
    <div className="stack">
      {Object.entries(schema.properties ?? {}).map(([name, field]) => (
        <Member
          key={name}
          label={sentence(name)}
          schema={field}
          value={fields[name]}
          required={schema.required?.includes(name)}
          onChange={(changed) => onChange({ ...fields, [name]: changed })}
        />
      ))}
    </div>
  );
}

function Member(given: Props) {
  const schema = narrowed(given.schema);
  const props = { ...given, schema, required: given.required && !schema.nullable };
  if (schema.properties || (schema.type === "array" && schema.items)) {
    return (
      <fieldset className="group">
        <legend>{props.label}</legend>
        {schema.properties ? <Members {...props} /> : <Items {...props} />}
      </fieldset>
    );
  }
  const onChange = (value: unknown) => given.onChange(value ?? (schema.nullable ? null : undefined));
  return (
    <Field label={props.label} hint={schema.description}>
      {(id) => <Control {...props} id={id} onChange={onChange} />}
    </Field>
  );
}

function Items({ schema: { items = {} }, value, onChange, label }: Props) {
  const list = Array.isArray(value) ? value : [];
  return (
    <div className="stack tight">
      {list.map((item, at) => (
        // A field keeps what was typed in it, so all are made anew when one is removed.
        <div className="row" key={`${at}/${list.length}`}>
          <div className="grow">
            <Member
              required
              label={`${label} ${at + 1}`}
              schema={items}
              value={item}
              onChange={(changed) => onChange(list.with(at, changed))}
            />
          </div>
          <Button
            look="quiet"
            icon={X}
            label={`Remove ${label} ${at + 1}`}
            onClick={() => onChange(list.toSpliced(at, 1))}
          />
        </div>
      ))}
      <div>
        <Button look="quiet" icon={Plus} onClick={() => onChange([...list, blank(items)])}>
          Add
        </Button>
      </div>
    </div>
  );
}

function Control({ id, schema, value, onChange, required }: Props & { id: string }) {
  const shared = { id, required, className: "input" };
  const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : undefined);
  if (choices) {
    const at = choices.indexOf(value);
    return (
      <select
        {...shared}
        value={at < 0 ? "" : at}
        onChange={({ target }) => onChange(target.value ? choices[Number(target.value)] : undefined)}
      >
        <option value="" />
        {choices.map((choice, index) => (
          <option key={index} value={index}>
            {choice === true ? "Yes" : choice === false ? "No" : String(choice)}
          </option>
        ))}
      </select>
    );
  }
  if (schema.type === "number" || schema.type === "integer") {
    return (
      <input
        {...shared}
        type="number"
        step={schema.type === "integer" ? 1 : "any"}
        min={schema.minimum}
        max={schema.maximum}
        defaultValue={value == null ? "" : JSON.stringify(value)}
        onChange={({ target }) =>
          onChange(
            target.value
              ? /^-?[1-9]\d*$/.test(target.value)
                ? parseJson(target.value)
                : target.valueAsNumber
              : undefined,
          )
        }
      />
    );
  }
  if (schema.type === "string") {
    return (
      <textarea
        {...shared}
        rows={1}
        dir="auto"
        required={required && value !== ""}
        value={String(value ?? "")}
        onChange={({ target }) => onChange(target.value)}
      />
    );
  }
  return <JsonInput id={id} required={required} value={value} onChange={onChange} />;
}

export function JsonInput({
  id,
  value,
  onChange,
  required,
}: Pick<Props, "value" | "onChange" | "required"> & { id: string }) {
  const [text, setText] = useState(() => JSON.stringify(value, null, 2) ?? "");
  function change(input: HTMLTextAreaElement) {
    setText(input.value);
    try {
      onChange(input.value.trim() ? parseJson(input.value) : undefined);
      input.setCustomValidity("");
    } catch {
      input.setCustomValidity("This must be JSON. Put text in double quotes.");
    }
  }
  return (
    <textarea
      id={id}
      className="input mono"
      placeholder="JSON"
      spellCheck={false}
      required={required}
      value={text}
      onChange={({ target }) => change(target)}
    />
  );
}
