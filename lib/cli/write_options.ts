// The options that describe an update, on the command line and as JSON.
import { Option } from "commander";
import { FILE_LIMITS, getNumber, parseJson } from "../presence/json.ts";
import { quoteValue } from "../presence/problem.ts";
import { isJsonObject, type JsonObject, schema } from "../presence/schema.ts";
import { parseThread, type Update, validateFields } from "../presence/update.ts";
import { ListOption } from "./options.ts";

const { mood, active_threads: { items: { properties: { type, status } } } } = schema.properties;

export interface WriteOptions {
  dropThread?: string[];
  dropConcern?: string[];
  focus?: string;
  mood?: string;
  event?: string[];
  failure?: string;
  thread?: (string | JsonObject)[];
  concern?: string[];
  leave?: boolean;
}

/** An invalid value is omitted from `update` and described in `rejections`, so that it never costs the whole write. */
export interface ParsedUpdate {
  update: Update;
  rejections: string[];
}

export const CONTENT_OPTIONS: Option[] = [
  new ListOption("--drop-thread <ref>", "remove every thread with this ref"),
  new ListOption("--drop-concern <text>", "remove this concern"),
  new Option("--focus <text>", 'the current task; "" means idle'),
  new Option("--mood <mood>", mood.enum.join(", ")),
  new ListOption("--event <text>", "add an event with the current time"),
  new Option("--failure <text>", "add an event that replaces the newest one if that has the same text"),
  new ListOption(
    "--thread <type:status:ref>",
    `add or replace a thread: ${type.enum.join("|")}, then ${status.enum.join("|")}`,
  ),
  new ListOption("--concern <text>", "add a concern"),
];

/** The options of `update`. `run` has its own --leave. */
export const WRITE_OPTIONS: Option[] = [
  ...CONTENT_OPTIONS,
  new Option("--leave", "sign off: the status becomes away immediately"),
];

export function parseWriteOptions(options: WriteOptions): ParsedUpdate {
  const { dropThread, dropConcern, focus, mood, event, failure, thread = [], concern, leave } = options;
  const { fields, problems = [] } = mood === undefined ? {} : validateFields({ mood }, 0);
  const rejections = problems.map(({ message }) => `rejected the mood: ${message}`);
  const threads = thread.flatMap((input) => {
    const result = parseThread(input);
    if (result.thread) return [result.thread];
    rejections.push(`rejected the thread ${quoteValue(input)}: ${result.reason}`);
    return [];
  });
  return {
    update: {
      fields,
      dropThreads: dropThread,
      dropConcerns: dropConcern,
      focus,
      events: event,
      failure,
      threads,
      concerns: concern,
      leave,
    },
    rejections,
  };
}

/** JSON input may be larger than the file, because long text is truncated. */
export const INPUT_LIMITS = { ...FILE_LIMITS, maxBytes: 4 * 1024 * 1024 };

/** Returns the JSON object in `bytes`, or an error message that begins with `subject`. */
export function parseJsonObject(bytes: Uint8Array, subject: string): JsonObject | string {
  const result = parseJson(bytes, subject, INPUT_LIMITS);
  if (result.problem) return result.problem.message;
  return isJsonObject(result.value)
    ? result.value
    : `${subject} is ${quoteValue(result.value)}; expected a JSON object`;
}

const JSON_OPTIONS = new Map(
  WRITE_OPTIONS.map((option) => [option.name().replace("-", "_"), { option, name: option.attributeName() }]),
);

/** Parses `WRITE_OPTIONS` from a JSON object. A number counts as a string, and null as an absent option. */
export function parseJsonOptions(object: JsonObject): ParsedUpdate {
  const options: JsonObject = {};
  const rejections: string[] = [];
  const rejectValue = (key: string, value: unknown, expected: string): [] => {
    rejections.push(`rejected the option ${key}: its value is ${quoteValue(value)}; expected ${expected}`);
    return [];
  };
  const parseItems = (key: string, items: unknown[]): unknown[] =>
    items.flatMap((item): unknown[] => {
      if (key === "thread" && isJsonObject(item)) return [item];
      if (typeof item === "string") return [item.toWellFormed()];
      if (getNumber(item) !== null) return [JSON.stringify(item)];
      return item === null ? [] : rejectValue(key, item, "a string");
    });

  for (const [key, value] of Object.entries(object)) {
    if (value === null) continue;
    const { option, name = "" } = JSON_OPTIONS.get(key.replace("-", "_")) ?? {};
    if (!option) {
      const keys = [...JSON_OPTIONS.keys()].join(", ");
      rejections.push(`rejected the unknown option ${quoteValue(key)}; expected one of ${keys}`);
    } else if (option instanceof ListOption) {
      options[name] = [options[name] ?? [], parseItems(key, [value].flat())].flat();
    } else if (!option.isBoolean()) [options[name]] = parseItems(key, [value]);
    else if (typeof value === "boolean") options[name] = value;
    else rejectValue(key, value, "true or false");
  }
  const parsed = parseWriteOptions(options);
  return { update: parsed.update, rejections: [...rejections, ...parsed.rejections] };
}
