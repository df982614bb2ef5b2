import { describeSyntaxError } from "./syntax.ts";
import type { Problem, ProblemCode } from "./types.ts";

export interface JsonLimits {
  maxBytes: number;
  maxDepth: number;
}

export const FILE_LIMITS: JsonLimits = { maxBytes: 256 * 1024, maxDepth: 32 };

export type JsonResult = { value: unknown; problem?: undefined } | { problem: Problem };

const utf8 = new TextDecoder("utf-8", { fatal: true });
const { rawJSON, isRawJSON } = JSON as unknown as {
  rawJSON(source: string): unknown;
  isRawJSON(value: unknown): value is { rawJSON: string };
};

/** Matches the numbers that a round trip can change. A file without one skips the slow reviver. */
const LOSSY_NUMBER = /[:,[]\s*(?:-0|-?\d{16,}|-?\d+[.eE][-+\deE]+)\s*[,}\]]/;

/** JavaScript would round a 64-bit id and turn 1.0 into 1, so such a number is kept as its source text. */
function preserveNumberSource(_key: string, value: unknown, context?: { source: string }): unknown {
  return typeof value === "number" && String(value) !== context!.source ? rawJSON(context!.source) : value;
}

/** Returns the count of numbers in `value`, or Infinity if it is nested deeper than `depth`. */
function countNumbers(value: unknown, depth: number): number {
  if (typeof value !== "object" || value === null) return typeof value === "number" ? 1 : 0;
  if (depth === 0) return Infinity;
  let count = 0;
  for (const child of Array.isArray(value) ? value : Object.values(value)) {
    count += countNumbers(child, depth - 1);
  }
  return count;
}

/** Decodes and parses `bytes` within `limits`. `subject` names the input in the message of a problem. */
export function parseJson(bytes: Uint8Array, subject: string, limits: JsonLimits = FILE_LIMITS): JsonResult {
  const rejectInput = (code: ProblemCode, reason: string): JsonResult => ({
    problem: { code, path: "", message: `${subject} ${reason}` },
  });
  if (bytes.length > limits.maxBytes) {
    return rejectInput("too_large", `exceeds the maximum of ${limits.maxBytes} bytes`);
  }
  let text: string | undefined;
  let value: unknown;
  try {
    text = utf8.decode(bytes);
    value = JSON.parse(text);
  } catch {
    if (text === undefined) {
      return rejectInput("not_json", "is not UTF-8, or is incomplete; expected JSON encoded as UTF-8");
    }
    if (text.trim() === "") return rejectInput("not_json", "is empty; expected a JSON object");
    return rejectInput("not_json", `is not JSON: ${describeSyntaxError(text)}`);
  }
  const numberCount = countNumbers(value, limits.maxDepth);
  if (numberCount === Infinity) {
    return rejectInput("too_large", `exceeds the maximum nesting depth of ${limits.maxDepth}`);
  }
  // Most files have no number other than `version`, so they skip the regular expression too.
  const hasOtherNumbers = numberCount > ((value as { version?: unknown } | null)?.version === 1 ? 1 : 0);
  return {
    value: hasOtherNumbers && LOSSY_NUMBER.test(text) ? JSON.parse(text, preserveNumberSource) : value,
  };
}

/** Returns the numeric value of a parsed number, including a raw one, or null for any other type. */
export function getNumber(value: unknown): number | null {
  return typeof value === "number" ? value : isRawJSON(value) ? Number(value.rawJSON) : null;
}
