import type { Schema } from "./SchemaForm";

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/** A schema that gives each part of a value a fitting field. Lists are edited as JSON. */
export function schemaOf(value: unknown): Schema {
  if (isObject(value) && Object.keys(value).length) {
    const properties = Object.fromEntries(Object.entries(value).map(([name, field]) => [name, schemaOf(field)]));
    return { type: "object", properties, required: Object.keys(value) };
  }
  return ["string", "number", "boolean"].includes(typeof value) ? { type: typeof value } : {};
}

/** The fields that differ, at any depth, or undefined if none does. A field that was cleared becomes null. */
export function edits(before: unknown, after: unknown): unknown {
  if (isObject(before) && isObject(after)) {
    const changed = Object.entries(after)
      .map(([name, value]) => [name, edits(before[name], value)])
      .filter(([, edit]) => edit !== undefined);
    return changed.length ? Object.fromEntries(changed) : undefined;
  }
  return same(before, after) ? undefined : (after ?? null);
}

export const same = (one: unknown, other: unknown) => JSON.stringify(one ?? null) === JSON.stringify(other ?? null);

const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown };

/** An integer too long for a double, such as an account's number, keeps its digits when it is shown or sent back. */
export function parseJson(text: string): unknown {
  if (!rawJSON || !/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source = "" }: { source?: string } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? rawJSON(source) : value,
  );
}
