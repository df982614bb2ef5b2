// Option builders, value parsers, and the options that most commands share.
import { isAbsolute, resolve } from "node:path";
import { type Command, Option } from "commander";
import { DEFAULT_STALE_TIMEOUT_MS } from "../presence/timestamp.ts";
import { isWorkingDirectoryDeleted } from "../util/runtime.ts";
import { CliError, createUsageError } from "./output.ts";

export const DEFAULT_FILE = "~/.timmy/presence.json";
const MAX_SECONDS = 366 * 24 * 3600;

export interface FileOptions {
  file: string;
  /** The stale timeout in milliseconds. It has no default here, because a replica defaults to its publisher's. */
  awayAfter?: number;
}

/** Throws a `CliError` that describes the expected value. `previous` is set if the option is repeated. */
export type ValueParser<Value> = (text: string, previous?: Value) => Value;

export function addOptions(command: Command, options: Option[]): Command {
  return options.reduce((result, option) => result.addOption(option), command);
}

/** Returns the help text for `examples`, each a command line without the program name. */
export function formatExamples(examples: string[]): string {
  return ["\nExamples:", ...examples.map((example) => `  timmy-presence ${example}`.trimEnd())].join("\n");
}

/** Unlike commander's own error, this option's error omits the invalid value, which may contain a password. */
export function createParsedOption<Value>(flags: string, help: string, parse: ValueParser<Value>): Option {
  const option = new Option(flags, help);
  return option.argParser<Value>((text, previous) => {
    try {
      return parse(text, previous);
    } catch (error) {
      if (!(error instanceof CliError)) throw error;
      const variable = option.envVar ? ` (${option.envVar})` : "";
      throw createUsageError(`${option.long}${variable}: ${error.message}`);
    }
  });
}

/** Creates an option that defaults to the variable TIMMY_PRESENCE_<NAME>, unless that is empty. */
export function createEnvOption<Value>(flags: string, help: string, parse: ValueParser<Value>): Option {
  const option = createParsedOption(flags, help, parse);
  const variable = `TIMMY_PRESENCE_${option.name().replaceAll("-", "_").toUpperCase()}`;
  return Deno.env.get(variable) === "" ? option : option.env(variable);
}

/** A repeatable option, whose values are collected in an array. */
export class ListOption extends Option {
  constructor(flags: string, help: string) {
    super(flags, help);
    this.argParser((text, previous: string[] = []) => [...previous, text]);
  }
}

export function parseNonBlank(text: string): string {
  if (text.trim() === "") throw createUsageError("the value is blank; give a value, or omit the option");
  return text;
}

export function createIntegerParser(min: number, max: number): ValueParser<number> {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw createUsageError(`expected an integer from ${min} to ${max}`);
  };
}

/** Converts a positive number of seconds to milliseconds. */
export function parseDurationMs(text: string): number {
  if (Number(text) > 0 && Number(text) <= MAX_SECONDS) return Number(text) * 1000;
  throw createUsageError(`expected a number of seconds above 0, up to ${MAX_SECONDS}`);
}

export function parseUrl(text: string): URL {
  const url = URL.parse(text);
  if (url && /^https?:$/.test(url.protocol)) return url;
  throw createUsageError("expected a link to the service, which begins with http:// or https://");
}

function parseFilePath(text: string): string {
  if (!/(^|\/)\.{0,2}$/.test(parseNonBlank(text))) return text;
  throw createUsageError("the path names a directory; add a file name, such as presence.json");
}

export function createFileOption(help = "the presence file"): Option {
  return createEnvOption("--file <path>", help, parseFilePath).default(DEFAULT_FILE);
}

export function createAwayAfterOption(): Option {
  const help = `the stale timeout: Timmy is away this long after the last write (default: ${
    DEFAULT_STALE_TIMEOUT_MS / 1000
  })`;
  return createEnvOption("--away-after <seconds>", help, parseDurationMs);
}

/** Returns `path` as an absolute path. It expands "~/", because service managers and Python's argv do not. */
export function resolveFilePath(path: string): string {
  if (path.startsWith("~/")) {
    const home = Deno.env.get("HOME");
    if (!home) throw createUsageError("HOME is not set; give --file an absolute path");
    path = home + path.slice(1);
  }
  if (!isAbsolute(path) && isWorkingDirectoryDeleted()) {
    throw createUsageError("the working directory is deleted; give --file an absolute path");
  }
  return resolve(path);
}
