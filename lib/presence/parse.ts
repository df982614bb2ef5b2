import { getNumber, parseJson } from "./json.ts";
import { normalizeDocument } from "./normalize.ts";
import { isFatalProblem, quoteValue } from "./problem.ts";
import { isJsonObject, type JsonObject, schema, VERSION } from "./schema.ts";
import { formatTimestamp, MAX_CLOCK_SKEW_MS } from "./timestamp.ts";
import type { Presence, Problem } from "./types.ts";
import { createMismatchProblem, validateDocument } from "./validate.ts";

/**
 * `latestMs` is the latest time at which the document can have been written. A repeated problem is listed once,
 * unless `listsRepeats`.
 */
export function parseDocument(document: unknown, latestMs: number, listsRepeats = false): ParseResult {
  if (!isJsonObject(document)) return createInvalidResult([createMismatchProblem("", document, schema)]);

  const version = document.version === VERSION
    ? VERSION
    : getNumber(normalizeDocument({ version: document.version }).version);
  if (version !== null && version !== VERSION) {
    const message =
      `version is ${quoteValue(document.version)}, but this release supports only version ${VERSION}; ` +
      `upgrade timmy-presence, or write version ${VERSION}`;
    return {
      kind: "other_version",
      raw: document,
      problems: [{ code: "unknown_version", path: "/version", message }],
    };
  }

  const { validFields, problems, incomplete } = validateDocument(document, listsRepeats);
  if (validFields.liveness && Date.parse(validFields.liveness) > latestMs + MAX_CLOCK_SKEW_MS) {
    const message =
      `liveness "${validFields.liveness}" is over ${MAX_CLOCK_SKEW_MS / 1000} s in the future at the time ` +
      `of the write (${formatTimestamp(latestMs)}); check the writer's clock and time zone`;
    problems.unshift({ code: "future_liveness", path: "/liveness", message });
  }
  if (problems.some(isFatalProblem)) return { kind: "invalid", validFields, incomplete, problems };
  return { kind: "valid", presence: validFields as Presence, incomplete, problems };
}

/** Like `parseDocument`, for the bytes of a file. It never throws, and a `presence` in its result passes the schema. */
export function parsePresence(bytes: Uint8Array, latestMs: number, listsRepeats = false): ParseResult {
  const result = parseJson(bytes, "presence file");
  return result.problem
    ? createInvalidResult([result.problem])
    : parseDocument(result.value, latestMs, listsRepeats);
}

/** `incomplete` names the fields that have lost a value or an item. */
export type ParseResult =
  /** Any problems affect only optional fields. */
  | { kind: "valid"; presence: Presence; incomplete: string[]; problems: Problem[] }
  | { kind: "invalid"; validFields: Partial<Presence>; incomplete: string[]; problems: Problem[] }
  | { kind: "other_version"; raw: JsonObject; problems: Problem[] }
  | { kind: "missing"; problems: Problem[] };

/** Returns a result with no valid field. The name "" in `incomplete` stands for the whole document. */
export function createInvalidResult(problems: Problem[]): ParseResult {
  return { kind: "invalid", validFields: {}, incomplete: [""], problems };
}

export function hasSyntaxError({ problems }: ParseResult): boolean {
  return problems.some(({ code }) => code === "not_json");
}
