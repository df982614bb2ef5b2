// Parses the command line, runs the subcommand, and reports usage errors.
import { Command, CommanderError } from "commander";
import { PROGRAM_VERSION } from "../util/runtime.ts";
import { checkCommand } from "./check.ts";
import { demoCommand } from "./demo.ts";
import { linkCommand } from "./link.ts";
import { formatExamples } from "./options.ts";
import { CliError, createUsageError, printErrors, printLines } from "./output.ts";
import { runCommand } from "./run.ts";
import { serveCommand } from "./serve.ts";
import { statusCommand } from "./status.ts";
import { streamCommand } from "./stream.ts";
import { updateCommand } from "./update.ts";

const COMMANDS = [
  serveCommand,
  streamCommand,
  runCommand,
  updateCommand,
  checkCommand,
  statusCommand,
  linkCommand,
  demoCommand,
];

const UNKNOWN_ARGUMENT =
  /^error: unknown (?<kind>\w+) '(?<argument>.*)'(?:\n(?<suggestion>\(Did you mean .*))?$/s;

/** Quotes an argument only if it is an option name or resembles a known one, since any other may be a credential. */
function describeUsageError({ code, message }: CommanderError): string {
  if (code === "commander.excessArguments") {
    return "too many arguments; put quotes around a value that has spaces";
  }
  // Commander throws this code for `help` with an unknown command.
  if (code === "commander.help") return "unknown command; see --help";
  const { kind, argument, suggestion } = UNKNOWN_ARGUMENT.exec(message)?.groups ?? {};
  if (!kind) return message.replace("error: ", "");
  if (suggestion && /^[\w-]+$/.test(argument)) return `unknown ${kind} '${argument}' ${suggestion}`;
  const name = /^--[a-z-]+(=|$)/.exec(argument)?.[0].replace("=", "=…");
  return name ? `unknown option '${name}'; see --help` : `unknown ${kind}; see --help`;
}

/** In `--focus $EMPTY --leave`, the shell drops the value, and commander would parse `--leave` as the focus. */
function rejectOptionsAsValues(command: Command, args: string[]): void {
  const separator = command.registeredArguments.length > 0 ? ["--"] : [];
  const flags = [...command.options.map(({ long }) => long), "-h", "--help", ...separator];
  for (const option of command.options) {
    command.on(`option:${option.name()}`, (value?: string) => {
      const isSeparate = args.some((arg, index) => arg === option.long && args[index + 1] === value);
      if (!flags.includes(value) || !isSeparate) return;
      throw createUsageError(
        `${option.long} has no value before ${value}; put quotes around one that may be empty`,
      );
    });
  }
}

/** Commander's own default command would parse a mistyped command as an argument of `serve`, and suggest nothing. */
function insertDefaultCommand(args: string[]): string[] {
  const [first = "--"] = args;
  const isServeOption = first.startsWith("-") && !["-h", "--help", "-V", "--version"].includes(first);
  return isServeOption ? ["serve", ...args] : args;
}

/** Runs the command line `args` and sets `Deno.exitCode`. It rethrows any error that is not a `CliError`. */
export async function runProgram(args: string[]): Promise<void> {
  let helpText = "";
  const program = new Command("timmy-presence")
    .description("Publishes Timmy's presence file as a status page and a WebSocket feed.")
    .version(PROGRAM_VERSION)
    .addHelpText("after", formatExamples(["", "demo", "update --help"]))
    // Otherwise `update --focus "-Verify it"` would be parsed as -V.
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ writeOut: (text) => helpText += text, writeErr: () => {} });
  for (const command of COMMANDS) {
    program.addCommand(command.copyInheritedSettings(program));
    rejectOptionsAsValues(command, args);
  }

  try {
    await program.parseAsync(insertDefaultCommand(args), { from: "user" });
  } catch (thrown) {
    if (helpText) return await printLines(helpText.trimEnd().split("\n"));
    const error = thrown instanceof CommanderError ? createUsageError(describeUsageError(thrown)) : thrown;
    if (!(error instanceof CliError)) throw error;
    await printErrors([error.message]);
    Deno.exitCode = error.exitCode;
  }
}
