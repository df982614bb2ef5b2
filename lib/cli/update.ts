import { Command, Option } from "commander";
import { readBounded } from "../file/read.ts";
import { normalizeDocument } from "../presence/normalize.ts";
import { getUnknownKeyWarnings, isFatalProblem } from "../presence/problem.ts";
import type { JsonObject } from "../presence/schema.ts";
import { validateFields } from "../presence/update.ts";
import { describeOsError } from "../util/os_error.ts";
import { runTransaction } from "../writer/transaction.ts";
import {
  addOptions,
  createAwayAfterOption,
  createFileOption,
  type FileOptions,
  formatExamples,
  resolveFilePath,
} from "./options.ts";
import { CliError, EXIT_USAGE, printErrors } from "./output.ts";
import {
  INPUT_LIMITS,
  type ParsedUpdate,
  parseJsonObject,
  parseJsonOptions,
  parseWriteOptions,
  WRITE_OPTIONS,
  type WriteOptions,
} from "./write_options.ts";

function abortWrite(reason: string, exitCode = EXIT_USAGE): never {
  throw new CliError(`nothing was written: ${reason}`, exitCode);
}

function readStdinObject(): JsonObject {
  let bytes: Uint8Array;
  try {
    bytes = readBounded(0, INPUT_LIMITS.maxBytes);
  } catch (error) {
    abortWrite(`standard input cannot be read: ${describeOsError(error)}; expected a JSON object`);
  }
  const result = parseJsonObject(bytes, "standard input");
  return typeof result === "string" ? abortWrite(result) : result;
}

/** Adds the fields of `--stdin` to `parsed`, below its options, and returns the warnings about them. */
function addStdinFields({ update, rejections }: ParsedUpdate, input: JsonObject): string[] {
  const { fields: { current_focus, ...fields }, problems } = validateFields(input, Date.now());
  const fatalProblems = problems.filter(isFatalProblem);
  if (fatalProblems.length > 0) abortWrite(fatalProblems.map(({ message }) => message).join("; "));
  update.fields = { ...fields, ...update.fields };
  update.focus ??= current_focus;

  const warnings = getUnknownKeyWarnings(normalizeDocument(input));
  if (input.left_at) warnings.push("left_at on standard input is ignored; to sign off, use --leave");
  for (const { isRejected, message } of problems) {
    if (isRejected) rejections.push(`rejected a value on standard input: ${message}`);
    else warnings.push(message);
  }
  return warnings;
}

async function runUpdate(
  options: WriteOptions & FileOptions & { stdin?: true; optionsStdin?: true },
): Promise<void> {
  const file = resolveFilePath(options.file);
  // Standard input is read before the lock is taken, so that a slow pipe blocks no other writer.
  const parsed = options.optionsStdin ? parseJsonOptions(readStdinObject()) : parseWriteOptions(options);
  const inputWarnings = options.stdin ? addStdinFields(parsed, readStdinObject()) : [];
  const result = await runTransaction(file, { kind: "report", updates: [parsed.update] }, {
    staleTimeoutMs: options.awayAfter,
  });
  if (result.kind === "failed") abortWrite(result.reason, 1);
  if (result.rejections.length > 0) abortWrite(result.rejections[0]);
  await printErrors([...result.warnings, ...inputWarnings, ...parsed.rejections]);
  Deno.exitCode = parsed.rejections.length > 0 ? 1 : 0;
}

const SUMMARY = "Write one report to the presence file.";

export const updateCommand: Command = addOptions(new Command("update"), [
  new Option("--stdin", "read a JSON object: each field replaces the stored one, and null removes it"),
  ...WRITE_OPTIONS,
  new Option("--options-stdin", "read the options from --drop-thread to --leave as a JSON object")
    .conflicts(["stdin", ...WRITE_OPTIONS.map((option) => option.attributeName())]),
  createFileOption(),
  createAwayAfterOption(),
])
  .summary(SUMMARY)
  .description(
    `${SUMMARY}\nIt sets liveness to the current time and applies the options in this order. List options may be repeated.`,
  )
  .addHelpText(
    "after",
    formatExamples([
      "update    # changes only liveness",
      'update --focus "Reading a diff" --mood focused --thread "pr_review:active:#267"',
      `update --options-stdin <<< '{"focus": "Testing", "event": ["One", "Two"]}'`,
    ]),
  )
  .action(runUpdate);
