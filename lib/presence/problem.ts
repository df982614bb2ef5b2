// Classifies and formats problems and warnings. The page imports this module, so it depends only on the schema.
import { schema } from "./schema.ts";
import type { Problem } from "./types.ts";

export const MAX_PROBLEMS = 20;
export const MAX_MESSAGE_LENGTH = 300;

const MAX_QUOTE_LENGTH = 60;

/** Returns `value` as JSON, truncated so that a message stays within `MAX_MESSAGE_LENGTH`. */
export function quoteValue(value: unknown): string {
  const json = JSON.stringify(value);
  if (json.length <= MAX_QUOTE_LENGTH) return json;
  return `${json.slice(0, MAX_QUOTE_LENGTH).toWellFormed()}…`;
}

/** Returns true if `problem` invalidates the whole document, and false if it affects only an optional field. */
export function isFatalProblem({ code, path }: Problem): boolean {
  if (code === "invalid") return path === "" || schema.required.includes(path.slice(1));
  return code !== "past_liveness";
}

/** Returns a key that ignores the invalid value and its array index. */
export function getProblemKey({ code, path }: Problem): string {
  return code + path.replace(/\d+/, "");
}

/** Converts a JSON pointer such as "/active_threads/1/ref" to "active_threads[1].ref". */
export function formatPointer(path: string): string {
  return path.slice(1).replace(/\/(\d+)/, "[$1]").replace("/", ".") || "the document";
}

export function createInvalidProblem(path: string, reason: string): Problem {
  return { code: "invalid", path, message: `${formatPointer(path)} ${reason}` };
}

/** Removes the letter case and the separators from `name`. */
export function foldName(name: string): string {
  return name.toLowerCase().replace(/[_\- ]/g, "");
}

/** The names of `update`'s flags and of the shareable parts, which a writer may mistake for fields. */
const SHORT_NAMES = {
  focus: "current_focus",
  thread: "active_threads",
  threads: "active_threads",
  event: "recent_events",
  events: "recent_events",
  concern: "concerns",
};

const FIELDS_BY_SIMILAR_KEY = new Map(Object.entries(SHORT_NAMES));
for (const name in schema.properties) {
  FIELDS_BY_SIMILAR_KEY.set(foldName(name), name).set(foldName(name).replace(/s$/, ""), name);
}

/** Returns a warning for each unknown key of `normalized` that resembles a field. */
export function getUnknownKeyWarnings(normalized: object): string[] {
  return Object.keys(normalized).flatMap((key) => {
    const field = FIELDS_BY_SIMILAR_KEY.get(foldName(key));
    if (field === undefined || field === key) return [];
    return [`unknown key ${quoteValue(key)} is passed through but not displayed; did you mean ${field}?`];
  }).slice(0, MAX_PROBLEMS);
}
