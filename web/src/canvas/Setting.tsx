import type { ReactNode } from "react";
import type { Schemas } from "../api/client";
import { isMapping, listOf, type Place, useOpened, type Written } from "./draft";
import { HINTS } from "./hints";
import { Chips, Line } from "./inputs";
import { titleOf } from "./Library";
import { type Problem, ProblemNotes } from "./Problems";
import { type Role, Text } from "./Text";
import { TypeField } from "./TypeField";
import { Items, Pairs, Value, type ValueProps } from "./Value";

export interface Schema {
  type?: string;
  description?: string;
  default?: unknown;
  pattern?: string;
  enum?: string[];
  anyOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
}

/** Settings that are prose or code, and how many lines they start with. */
const ROWS: Record<string, number> = { prompt: 5, system: 2, code: 6, text: 2 };
const NOUNS: Record<string, string> = {
  cases: "case",
  labels: "label",
  rules: "rule",
  headers: "header",
  args: "argument",
};

function choicesFor(key: string, { tools, flows, models, secrets, groups }: Schemas["Library"]) {
  const [toolNames, flowNames] = [tools.map(({ name }) => name), flows.map(({ name }) => name)];
  const callable = [...toolNames, ...flowNames.map((name) => `flow:${name}`)];
  const choices: Record<string, string[]> = {
    ...{ tool: toolNames, tools: callable, auto_approve: callable, flow: flowNames },
    ...{ model: models, summary_model: models, secret: secrets, approvers: groups, to: groups },
  };
  return choices[key];
}

interface LabelledProps {
  label: string;
  hint?: string;
  required?: boolean;
  problems?: Problem[];
  children: ReactNode;
}

export function Labelled({ label, hint, required, problems = [], children }: LabelledProps) {
  return (
    <div className={problems.length ? "setting faulty" : "setting"} role="group" aria-label={`${label} setting`}>
      <span className="label">
        <span className={required ? "required" : undefined}>{label}</span> <span className="hint">{hint}</span>
      </span>
      {children}
      <ProblemNotes problems={problems} />
    </div>
  );
}

interface SettingsProps {
  schema: Schema;
  place: Place;
  value: unknown;
  keys?: string[];
  /** The label of the setting that these are part of. */
  within?: string;
  roleOf: (key: string) => Role | undefined;
  problems?: Problem[];
}

/** A form for the settings that a JSON Schema describes. */
export function Settings({ schema, place, value, keys, within, roleOf, problems }: SettingsProps) {
  const written = isMapping(value) ? value : {};
  return (keys ?? Object.keys(schema.properties ?? {})).map((key) => {
    const [label, required] = [titleOf(key), schema.required?.includes(key)];
    return (
      <Labelled
        key={key}
        {...{ label, required }}
        hint={within ? undefined : HINTS[key]}
        problems={problems?.filter(({ setting }) => setting === key)}
      >
        <Control
          {...{ holder: written, role: roleOf(key) }}
          label={within ? `${within} ${key}` : label}
          schema={schema.properties![key]!}
          place={[...place, key]}
          value={written[key]}
        />
      </Labelled>
    );
  });
}

/** `holder` has the settings beside this one. Without it, this is one of many named values, and is never left out. */
function Control({ schema, holder, ...props }: ValueProps & { schema: Schema; holder?: Written }) {
  const { editing, library } = useOpened();
  const { label, place, value, role } = props;
  const key = holder ? String(place.at(-1)) : "";
  const options = (schema.anyOf ?? [schema]).filter(({ type }) => type !== "null");
  const may = (type?: string) => options.find((option) => option.type === type);
  const [list, object, choices] = [may("array"), may("object"), choicesFor(key, library)];
  const put = (next: unknown) => editing.put(place, next === "" && holder ? undefined : next);
  const group = (inner: Schema, { label, place, value }: ValueProps) => (
    <div className="settings nested">
      <Settings
        schema={inner}
        within={label}
        {...{ place, value }}
        roleOf={(key) => (choicesFor(key, library) ? undefined : role)}
      />
    </div>
  );

  if (role === "type") return <TypeField {...props} />;
  if (role === "condition" && !object)
    return <Value {...props} optional={!!holder} placeholder="A condition, as in amount > 100" />;
  if (list?.items?.properties) return <Items {...props} blank={{}} item={(item) => group(list.items!, item)} />;
  if (object?.properties) return group(object, props);
  if (object && typeof value !== "string") {
    const each = object.additionalProperties;
    const named = {
      args: library.tools.find(({ name }) => name === holder?.tool),
      inputs: library.flows.find(({ name }) => name === holder?.flow),
    };
    const parameters = named[key as keyof typeof named]?.parameters;
    const item = isMapping(each) ? (inner: ValueProps) => <Control {...inner} schema={each} /> : undefined;
    return <Pairs {...props} {...{ parameters, item }} noun={NOUNS[key]} blank={role === "condition" || ""} />;
  }
  if (list?.items?.type) {
    const read = list.items.type === "string" ? String : (text: string) => (/^\d+$/.test(text) ? Number(text) : text);
    const change = (all: string[]) => put(all.length ? all.map(read) : undefined);
    return <Chips label={label} chosen={listOf(value).map(String)} choices={choices} onChange={change} />;
  }
  if (list || may(undefined)) return <Value {...props} optional />;
  if (options.length === 1 && may("boolean")) {
    const toggle = (on: boolean) => put(on === schema.default ? undefined : on);
    const on = Boolean(value ?? schema.default);
    return <button type="button" role="switch" aria-label={label} aria-checked={on} onClick={() => toggle(!on)} />;
  }
  const [text, placeholder] = [
    String(value ?? ""),
    String(schema.default ?? (may("string")?.pattern?.includes("ms|") ? "30s, 5m, 2h, 3d" : "")),
  ];
  if (options.length === 1 && options[0]!.enum) {
    const words = options[0]!.enum.filter(
      (word, _, all) => word === word.toUpperCase() || !all.includes(word.toUpperCase()),
    );
    return (
      <select
        className="input"
        aria-label={label}
        value={text || placeholder}
        onChange={({ target }) => put(target.value)}
      >
        {[...new Set([...words, text || placeholder])].map((word) => (
          <option key={word}>{word}</option>
        ))}
      </select>
    );
  }
  if (may("number") || may("integer")) {
    const change = (typed: string) => put(/^-?\d*\.?\d+$/.test(typed.trim()) ? Number(typed) : typed);
    return <Line {...{ label, text, placeholder }} onChange={change} />;
  }
  if (choices || may("string")?.pattern) return <Line {...{ label, text, placeholder, choices }} onChange={put} />;
  return (
    <Text {...{ label, place, role, placeholder }} value={text} rows={ROWS[key]} mono={key === "code"} onChange={put} />
  );
}
