import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { RUNTIME_FLAGS } from "../../tools/build.ts";
import { createSharedTempDirectory, encodeContent } from "./files.ts";

export interface SpawnOptions extends Deno.CommandOptions {
  /** A value for `encodeContent`, or a promise of one. It is written to stdin, which is then closed. */
  input?: unknown;
}

export interface ProcessResult {
  code: number;
  stdout: string;
  stderr: string;
}

/** A child process whose output is accumulated as it arrives. Disposal sends SIGKILL. */
export interface TestProcess extends AsyncDisposable {
  pid: number;
  stdout: string;
  stderr: string;
  /** The exit code, or undefined while the process is running. */
  code: number | undefined;
  /** Resolves when the process has exited and both output streams have closed. */
  exited: Promise<ProcessResult>;
  /** Sends `signal`, unless the process has already exited. */
  signal(signal: Deno.Signal): void;
  /** Sends `signal` (default SIGKILL) and returns `exited`. */
  stop(signal?: Deno.Signal): Promise<ProcessResult>;
}

/** The repository root, with a trailing slash. */
export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

function buildDenoRunArgv(...args: string[]): string[] {
  return [Deno.execPath(), "run", "--quiet", ...RUNTIME_FLAGS, ...args];
}

/** Returns the argv that runs the product from source, with its release permissions. */
export function getSourceArgv(...denoFlags: string[]): string[] {
  return buildDenoRunArgv(...denoFlags, `${ROOT}main.ts`);
}

/** Returns the argv that runs the build at `path`, which is a `.js` bundle or an executable. */
export function getBuildArgv(path: string): string[] {
  return path.endsWith(".js") ? buildDenoRunArgv("--no-config", path) : [path];
}

const buildPath = Deno.env.get("COMMAND_UNDER_TEST");

/** The argv for end-to-end tests: the build at COMMAND_UNDER_TEST, or the source if that is unset. */
export const PRODUCT_ARGV = buildPath ? getBuildArgv(resolve(ROOT, buildPath)) : getSourceArgv();

/** `PRODUCT_ARGV` subject to file modes. Under root it keeps uid 0 and drops all capabilities. */
export const UNPRIVILEGED_ARGV = Deno.uid() === 0
  ? ["setpriv", "--bounding-set=-all", "--inh-caps=-all", ...PRODUCT_ARGV]
  : PRODUCT_ARGV;

/** Replaces XDG_STATE_HOME, so that no test reads or writes the developer's token file. */
const stateDirectory = createSharedTempDirectory();

/** Returns this process's environment without the variables that configure the product. */
function getInheritedEnv(): Record<string, string> {
  const entries = Object.entries(Deno.env.toObject());
  return Object.fromEntries(
    entries.filter(([name]) => !/^(TIMMY_PRESENCE_|NO_COLOR$|FORCE_COLOR$)/.test(name)),
  );
}

export function spawnProcess(
  [command, ...args]: string[],
  { env, input, clearEnv, ...options }: SpawnOptions = {},
): TestProcess {
  const child = new Deno.Command(command, {
    args,
    clearEnv: true,
    env: {
      ...(clearEnv ? {} : getInheritedEnv()),
      DENO_NO_UPDATE_CHECK: "1",
      XDG_STATE_HOME: stateDirectory.dir,
      ...env,
    },
    stdin: input === undefined ? "null" : "piped",
    stdout: "piped",
    stderr: "piped",
    ...options,
  }).spawn();

  async function collectOutput(stream: "stdout" | "stderr"): Promise<void> {
    for await (const text of child[stream].pipeThrough(new TextDecoderStream())) testProcess[stream] += text;
  }

  async function waitForExit(): Promise<ProcessResult> {
    const [code] = await Promise.all([
      child.status.then(({ code }) => testProcess.code = code),
      collectOutput("stdout"),
      collectOutput("stderr"),
    ]);
    return { code, stdout: testProcess.stdout, stderr: testProcess.stderr };
  }

  function writeInput(value: unknown): void {
    // EPIPE is not an error here: the child may exit without reading its input.
    new Blob([encodeContent(value)]).stream().pipeTo(child.stdin).catch(() => {});
  }

  const testProcess: TestProcess = {
    pid: child.pid,
    stdout: "",
    stderr: "",
    code: undefined,
    exited: waitForExit(),
    signal(signal) {
      try {
        child.kill(signal);
      } catch (error) {
        if (!/already terminated/.test(String(error)) && !(error instanceof Deno.errors.NotFound)) {
          throw error;
        }
      }
    },
    stop(signal = "SIGKILL") {
      testProcess.signal(signal);
      return testProcess.exited;
    },
    [Symbol.asyncDispose]: async () => void await testProcess.stop(),
  };
  if (input !== undefined) Promise.resolve(input).then(writeInput);
  return testProcess;
}

/** Runs the product with `args` and waits for its exit. `product` replaces `PRODUCT_ARGV`. */
export function runCli(
  args: string[],
  { product = PRODUCT_ARGV, ...options }: SpawnOptions & { product?: string[] } = {},
): Promise<ProcessResult> {
  return spawnProcess([...product, ...args], options).exited;
}

/** Returns `field` of `/proc/<pid>/status`, in MiB. */
export function getMemoryMb(pid: number, field = "VmRSS"): number {
  const status = Deno.readTextFileSync(`/proc/${pid}/status`);
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)![1]) / 1024;
}

export function countDescriptors(pid: number): number {
  return [...Deno.readDirSync(`/proc/${pid}/fd`)].length;
}

/** Returns the IPv4 TCP ports on which process `pid` listens. */
export function getListeningPorts(pid: number): number[] {
  const TCP_LISTEN = "0A";
  const { stdout } = new Deno.Command("ls", { args: ["-l", `/proc/${pid}/fd`] }).outputSync();
  const descriptors = new TextDecoder().decode(stdout);
  return Deno.readTextFileSync("/proc/net/tcp").split("\n")
    .map((line) => line.trim().split(/\s+/))
    .map((columns) => ({ localAddress: columns[1], state: columns[3], inode: columns[9] }))
    .filter(({ state, inode }) => state === TCP_LISTEN && descriptors.includes(`socket:[${inode}]`))
    .map(({ localAddress }) => parseInt(localAddress.split(":")[1], 16));
}

export function findFreePort(): number {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  return listener.addr.port;
}

/** Returns variables that set HOME to `directory`. DENO_DIR keeps the module cache of the real home. */
export async function createHomeEnv(directory: string): Promise<Record<string, string>> {
  const { denoDir } = JSON.parse((await spawnProcess([Deno.execPath(), "info", "--json"]).exited).stdout);
  return { HOME: directory, DENO_DIR: denoDir, XDG_STATE_HOME: "" };
}

/**
 * Writes a `timmy-presence` shell script to `directory`, and returns a PATH value that finds it first.
 * The default `script` executes `PRODUCT_ARGV`.
 */
export function installShim(
  directory: string,
  script = `exec ${PRODUCT_ARGV.map((argument) => `'${argument}'`).join(" ")} "$@"`,
): string {
  Deno.writeTextFileSync(`${directory}/timmy-presence`, `#!/bin/sh\n${script}`, { mode: 0o755 });
  return `${directory}:${Deno.env.get("PATH")}`;
}

/** Returns `runCli` options that add `offsetMs` to `Date.now()`, through a preload script written to `directory`. */
export function withClockOffset(directory: string, offsetMs: number): { product: string[] } {
  const preloadPath = `${directory}/clock.js`;
  Deno.writeTextFileSync(preloadPath, `const { now } = Date; Date.now = () => now() + ${offsetMs};`);
  return { product: getSourceArgv("--preload", preloadPath) };
}

/** Returns `PRODUCT_ARGV` under strace, which injects `fault` (such as "fsync:error=EIO") into calls on `paths`. */
export function withSyscallFault(fault: string, ...paths: string[]): string[] {
  const pathFilters = paths.flatMap((path) => ["-P", path]);
  return ["strace", "-f", "-o", "/dev/null", ...pathFilters, "-e", `inject=${fault}`, ...PRODUCT_ARGV];
}
