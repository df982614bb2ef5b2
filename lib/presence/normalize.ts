// Coerces unambiguous values and key aliases to the schema's form. Anything else is left for validation to report.
import { getNumber } from "./json.ts";
import { foldName, formatPointer, getUnknownKeyWarnings, quoteValue } from "./problem.ts";
import { isJsonObject, type JsonObject, type JsonSchema, schema } from "./schema.ts";
import { formatTimestamp, getTimestampMs } from "./timestamp.ts";
import { matchesSchema } from "./validator.ts";

/** `describe` is a function because most callers discard the warning. */
export type CoercionListener = (describe: () => string) => void;

const ignoreCoercion: CoercionListener = () => {};

/** Returns `value` in the schema's form, or undefined if it means that the field is absent. */
function coerceValue(rule: JsonSchema, value: unknown, isRequired: boolean): unknown {
  if (!isRequired && (value === null || (rule.enum && value === ""))) return undefined;
  if (rule === schema.properties.current_focus) return value ?? "";
  if (rule.enum) {
    return typeof value === "string" && rule.enum.find((name) => foldName(name) === foldName(value)) || value;
  }
  if (rule.format) {
    const ms = getTimestampMs(value);
    return ms === null ? value : formatTimestamp(ms);
  }
  if (rule.const !== undefined) {
    return typeof value === "string" && /^\d{1,9}(\.\d{1,9})?$/.test(value) ? Number(value) : value;
  }
  // A raw number keeps all of its digits.
  if (rule === schema.properties.active_threads.items.properties.ref && getNumber(value) !== null) {
    return JSON.stringify(value);
  }
  if (!rule.items || Array.isArray(value) || value === "") return value;
  return matchesSchema(rule.items, normalizeValue(rule.items, value, true, "", ignoreCoercion))
    ? [value]
    : value;
}

function normalizeValue(
  rule: JsonSchema,
  value: unknown,
  isRequired: boolean,
  path: string,
  onCoercion: CoercionListener,
): unknown {
  if (rule.properties) return isJsonObject(value) ? normalizeFields(rule, value, path, onCoercion) : value;
  if (!rule.items && matchesSchema(rule, value)) return value;
  const coerced = coerceValue(rule, value, isRequired);
  if (coerced !== value) {
    const formatResult = (): string => coerced === undefined ? "absent" : quoteValue(coerced);
    onCoercion(() => `${formatPointer(path)} is ${quoteValue(value)}; coerced to ${formatResult()}`);
  }
  const { items } = rule;
  if (!items?.properties || !Array.isArray(coerced)) return coerced;
  return coerced.map((item, index) => normalizeValue(items, item, true, `${path}/${index}`, onCoercion));
}

/** Returns the key of `fields` that is an alias of `name` and has a valid value, if there is exactly one. */
export function findKeyAlias(parent: JsonSchema, fields: JsonObject, name: string): string | undefined {
  const [rule, isRequired] = [parent.properties![name], parent.required!.includes(name)];
  const folded = foldName(name);
  const keys = Object.keys(fields).filter((key) => {
    if (key === name || foldName(key) !== folded) return false;
    const value = normalizeValue(rule, fields[key], isRequired, "", ignoreCoercion);
    return value === undefined || matchesSchema(rule, value);
  });
  return keys.length === 1 ? keys[0] : undefined;
}

function normalizeFields(
  parent: JsonSchema,
  fields: JsonObject,
  path: string,
  onCoercion: CoercionListener,
): JsonObject {
  let result = fields;
  for (const name in parent.properties) {
    const [rule, isRequired] = [parent.properties[name], parent.required!.includes(name)];
    const normalizeKey = (key: string): unknown =>
      normalizeValue(rule, fields[key], isRequired, `${path}/${name}`, onCoercion);
    let value = fields[name] === undefined ? undefined : normalizeKey(name);
    const alias = value === undefined ? findKeyAlias(parent, fields, name) : undefined;
    if (alias !== undefined) {
      onCoercion(() => `key ${quoteValue(alias)} is read as an alias of ${formatPointer(`${path}/${name}`)}`);
      value = normalizeKey(alias);
      const others = Object.entries(result).filter(([key]) => key !== name);
      result = Object.fromEntries(others.map(([key, item]) => [key === alias ? name : key, item]));
    }
    if (value !== result[name]) result = { ...result, [name]: value };
  }
  return result;
}

/** A field whose value means absent, such as null, keeps its key with the value undefined. */
export function normalizeDocument(
  document: JsonObject,
  onCoercion: CoercionListener = ignoreCoercion,
): JsonObject {
  return normalizeFields(schema, document, "", onCoercion);
}

/** Returns a warning for each coercion, and then for each unknown key that resembles a field. */
export function getWarnings(document: JsonObject): string[] {
  const coercions: string[] = [];
  const normalized = normalizeDocument(document, (describe) => coercions.push(describe()));
  return [...coercions, ...getUnknownKeyWarnings(normalized)];
}
