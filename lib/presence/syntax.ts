// Describes the first syntax error in a text that JSON.parse has rejected. V8's own message often has no position.
import { getLocation, printParseErrorCode, visit } from "jsonc-parser";
import { tryOrUndefined } from "../util/os_error.ts";
import { quoteValue } from "./problem.ts";

const QUOTING_HINT = 'a string or a timestamp needs double quotes, with any inner quote escaped as \\"';

/** The keys are jsonc-parser's error codes. */
const HINTS_BY_CODE: Record<string, string> = {
  PropertyNameExpected: "expected a key in double quotes",
  ValueExpected: "expected a value",
  ColonExpected: "expected a colon",
  CommaExpected:
    'expected a comma, unless the previous string has an inner quote that must be escaped as \\"',
  EndOfFileExpected: "expected the end of the document; replace the file, and do not append to it",
  InvalidCommentToken: "JSON has no comments",
  InvalidCharacter: "escape control characters in a string",
  InvalidEscapeCharacter: "escape a backslash in a string as \\\\",
  InvalidUnicode: "escape a backslash in a string as \\\\",
  UnexpectedEndOfString: "close the string on the same line, and write a line break as \\n",
};

const HINTS_BY_PREFIX: [RegExp, string][] = [
  [/^-?(NaN|Infinity)\b/, "JSON has no such number; write null, and in Python find it with allow_nan=False"],
  [/^('|None\b|True\b|False\b)/, "JSON has double quotes, null, true and false; in Python use json.dumps"],
  [/^```/, "remove the code fence around the JSON"],
];

interface ParseError {
  code: string;
  offset: number;
  length: number;
  position: string;
  /** The bracket that would close the innermost open array or object. */
  closer?: string;
}

/** Returns undefined if `text` is nested deeper than the call stack. */
function findFirstError(text: string): ParseError | undefined {
  let error: ParseError | undefined;
  const onError = (code: number, offset: number, length: number, line: number, column: number): never => {
    const position = `line ${line + 1}, column ${column + 1}`;
    const segment = getLocation(text, offset).path.at(-1);
    const closer = segment === undefined ? undefined : typeof segment === "number" ? "]" : "}";
    error = { code: printParseErrorCode(code), offset, length, position, closer };
    throw new Error("an exception is the only way to stop visit()");
  };
  tryOrUndefined(() => visit(text, { onError }, { disallowComments: true }));
  return error;
}

/** Returns true if `text` ends inside a token that more input could have completed. */
function endsInsideToken(text: string, { code, offset, length }: ParseError): boolean {
  if (text.slice(offset + length).trim() !== "") return false;
  const token = text.slice(offset).trimEnd();
  // A string that lacks only its closing quote has the closing brace on the same line.
  if (code === "UnexpectedEndOfString") return !/[^\s"][}\]]*}$/.test(token.slice(-40));
  return code === "UnexpectedEndOfNumber" || token === "-" ||
    ["true", "false", "null"].some((literal) => literal.startsWith(token) && literal !== token);
}

function getHint(before: string, actual: string, { code, closer }: ParseError): string {
  if (/^[}\]]/.test(actual) && actual[0] !== closer) {
    if (!closer) return "it closes nothing, so remove it";
    return `the open ${closer === "]" ? "array" : "object"} must first be closed with ${closer}`;
  }
  if (actual[0] === closer && before.trimEnd().endsWith(",")) return "remove the comma before it";
  if (actual[0] === "," && (closer ? /[,[{]$/.test(before.trimEnd()) : !/[{"]/.test(actual))) {
    return "remove that comma";
  }
  // An unquoted string that begins with digits, such as a date, is scanned as a number and then another token.
  if (closer && /\d$/.test(before) && !/^["{[]/.test(actual)) return QUOTING_HINT;
  if (closer === "]" && actual[0] === ":") return "the array is still open; close it with ] before this key";
  return HINTS_BY_PREFIX.find(([pattern]) => pattern.test(actual))?.[1] ?? HINTS_BY_CODE[code] ??
    QUOTING_HINT;
}

/** Returns the line, the column and the cause of the first syntax error in `text`. */
export function describeSyntaxError(text: string): string {
  const error = findFirstError(text);
  if (!error) return "its brackets are nested too deeply to locate the error";
  const { offset, position, closer } = error;
  const actual = text.slice(offset, offset + 24).split(/[\r\n]/)[0];
  if (!actual) return `the input is incomplete: it ends at ${position}; expected ${closer ?? "a value"}`;
  if (closer && endsInsideToken(text, error)) {
    return `the input is incomplete: it ends inside ${quoteValue(actual)} at ${position}`;
  }
  return `${position} has ${quoteValue(actual)}; ${getHint(text.slice(0, offset), actual, error)}`;
}
