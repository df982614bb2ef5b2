import { withTimeout } from "../util/timers.ts";

const encoder = new TextEncoder();

/** Control characters, line separators and bidirectional overrides. */
// deno-lint-ignore no-control-regex
const UNSAFE_CHARACTER = /[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;

/** Prevents terminal and log injection. It uses JSON escapes, so escaped JSON parses to the same value. */
export function escapeControls(text: string): string {
  return text.replace(UNSAFE_CHARACTER, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Writes `lines` unescaped. It never blocks the event loop, and ignores write errors such as EPIPE. */
export async function writeLines(stream: Pick<typeof Deno.stdout, "write">, lines: string[]): Promise<void> {
  let bytes = encoder.encode(lines.map((line) => `${line}\n`).join(""));
  try {
    while (bytes.length > 0) bytes = bytes.subarray(await stream.write(bytes));
  } catch { /* The pipe is closed. */ }
}

export function printLines(lines: string[]): Promise<void> {
  return writeLines(Deno.stdout, lines.map(escapeControls));
}

export function printLog(lines: string[]): Promise<void> {
  return writeLines(Deno.stderr, lines.map(escapeControls));
}

export function printErrors(lines: string[]): Promise<void> {
  return printLog(lines.map((line) => `timmy-presence: ${line}`));
}

/** An ordered log on standard error that never blocks its caller, even if the pipe is not being read. */
export interface ErrorLog {
  /** Drops `lines` if over `MAX_PENDING_LINES` are waiting to be written. */
  append(lines: string[]): void;
  /** Waits up to `FLUSH_TIMEOUT_MS` for the pending lines. */
  flush(): Promise<void>;
}

const MAX_PENDING_LINES = 20_000;
const FLUSH_TIMEOUT_MS = 500;

export function createErrorLog(): ErrorLog {
  let lastWrite = Promise.resolve();
  let pendingCount = 0;
  return {
    append(lines): void {
      if (lines.length === 0 || pendingCount > MAX_PENDING_LINES) return;
      pendingCount += lines.length;
      lastWrite = lastWrite.then(async () => {
        await printErrors(lines);
        pendingCount -= lines.length;
      });
    },
    flush: () => withTimeout(FLUSH_TIMEOUT_MS, lastWrite),
  };
}

export const EXIT_USAGE = 2;

/** Ends a command with `message` on standard error and `exitCode`, without a stack trace. */
export class CliError extends Error {
  constructor(message: string, readonly exitCode: number) {
    super(message);
  }
}

export function createUsageError(message: string): CliError {
  return new CliError(message, EXIT_USAGE);
}
