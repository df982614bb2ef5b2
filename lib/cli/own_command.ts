// Builds the shell command that invokes this program, so that a printed hint runs verbatim.
import { tryOrUndefined } from "../util/os_error.ts";
import { getLauncherPath } from "../util/runtime.ts";
import { DEFAULT_FILE, resolveFilePath } from "./options.ts";

const PROGRAM_NAME = "timmy-presence";

/** `hasPath` is true if `command` contains a local path, which clients must not see. */
type ShellCommand = { command: string; hasPath: boolean };

function quoteShellArgument(argument: string): string {
  return /^[\w./@:+-]+$/.test(argument) ? argument : `'${argument.replaceAll("'", `'\\''`)}'`;
}

function isOnPath(): boolean {
  return (Deno.env.get("PATH") ?? "").split(":")
    // npx and npm scripts add these entries for one command only.
    .filter((directory) => !directory.endsWith("node_modules/.bin"))
    .some((directory) => tryOrUndefined(() => Deno.statSync(`${directory}/${PROGRAM_NAME}`).isFile));
}

function getOwnCommand(): ShellCommand {
  const script = decodeURIComponent(new URL(Deno.mainModule).pathname);
  // `deno task` runs in the clone, and sets INIT_CWD.
  if (Deno.env.has("INIT_CWD") && script === `${Deno.cwd()}/main.ts`) {
    const isThroughNpx = Deno.execPath().includes("/node_modules/");
    const deno = isThroughNpx ? `npx -y deno@${Deno.version.deno}` : "deno";
    return { command: `${deno} task start`, hasPath: false };
  }
  if (isOnPath()) return { command: PROGRAM_NAME, hasPath: false };
  const launcher = Deno.build.standalone ? Deno.execPath() : getLauncherPath();
  const argv = launcher ? [launcher] : [Deno.execPath(), "run", "-A", script];
  return { command: argv.map(quoteShellArgument).join(" "), hasPath: true };
}

export function getLinkCommand(host: string, port: number): string {
  return `${getOwnCommand().command} link --host ${quoteShellArgument(host)} --port ${port}`;
}

/** Returns an `update` command that creates the presence file at the absolute path `file`. */
export function getFirstUpdateCommand(file: string): ShellCommand {
  const own = getOwnCommand();
  const command = `${own.command} update --focus "Waking up"`;
  if (file === tryOrUndefined(() => resolveFilePath(DEFAULT_FILE))) return { ...own, command };
  return { command: `${command} --file ${quoteShellArgument(file)}`, hasPath: true };
}
