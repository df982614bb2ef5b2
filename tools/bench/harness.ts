// Starts the servers and the load generator for the scenarios, and compares the product with its peers.
import { resolve } from "node:path";
import { createTempDirectory, example } from "../../tests/support/files.ts";
import { getBuildArgv, ROOT, spawnProcess } from "../../tests/support/process.ts";
import { waitUntil } from "../../tests/support/wait.ts";
import { BUNDLE } from "../build.ts";
import type { Target, Workloads } from "./load_generator.ts";
import { formatRatio, getMedian, printHeader, printRow } from "./measure.ts";

/** Functions that each measure something and print a table, by their name on the command line. */
export type Scenarios = Record<string, () => Promise<void>>;

/** A running server. Disposal kills it and removes its temporary directory. */
export interface Server extends Target, AsyncDisposable {
  /** The URL that the server printed, including any token. */
  link: string;
}

export const PEERS_DIRECTORY = `${ROOT}tools/bench/peers`;
export const BUN_PATH = `${PEERS_DIRECTORY}/node_modules/.bin/bun`;
export const BUNDLE_ARGV = getBuildArgv(ROOT + BUNDLE);

const baselinePath = Deno.env.get("BENCH_BASELINE");

/** The argv of each server under comparison, the product first. BENCH_BASELINE adds another build of the product. */
export const IMPLEMENTATIONS: Record<string, string[]> = {
  "timmy-presence": BUNDLE_ARGV,
  ...(baselinePath && { "baseline": getBuildArgv(resolve(ROOT, baselinePath)) }),
  "chokidar + ws": ["node", `${PEERS_DIRECTORY}/node.js`],
  "Bun": [BUN_PATH, `${PEERS_DIRECTORY}/bun.js`],
};

const NON_ASCII_TEXT = "Timmy weighs the “next” step — and writes it down.\n".repeat(222);

/** A small document is under 1 KB, and a large one is 250 KB. */
export const DOCUMENTS: Record<string, object> = {
  small: example,
  large: {
    ...example,
    recent_events: Array.from({ length: 20 }, (_, index) => ({
      timestamp: example.liveness,
      event: `${index} ${NON_ASCII_TEXT}`.slice(0, 11_000),
    })),
  },
};

/** Starts `argv` on a free loopback port, serving a temporary file with `content`. */
export async function startServer(
  { argv = BUNDLE_ARGV, args = [], content }: { argv?: string[]; args?: string[]; content?: unknown },
): Promise<Server> {
  await using resources = new AsyncDisposableStack();
  const { file } = resources.use(createTempDirectory(content));
  const child = resources.use(spawnProcess([...argv, "serve", "--file", file, "--port", "0", ...args]));
  const link = await waitUntil(() => /http:\S+/.exec(child.stdout)?.[0], () => `a URL: ${child.stderr}`);
  const { port, searchParams } = new URL(link);
  const ownedResources = resources.move();
  return {
    pid: child.pid,
    port: Number(port),
    token: searchParams.get("token"),
    file,
    link,
    [Symbol.asyncDispose]: () => ownedResources.disposeAsync(),
  };
}

/** Starts `argv`, which receives SIGTERM when `resources` is disposed. Returns its pid. */
export function spawnBackgroundProcess(
  resources: AsyncDisposableStack,
  [command, ...args]: string[],
): number {
  const child = new Deno.Command(command, { args }).spawn();
  resources.defer(async () => {
    child.kill();
    await child.status;
  });
  return child.pid;
}

/** Runs `argv` and returns its stdout. Throws if the exit code is not 0. */
export async function captureStdout(argv: string[]): Promise<string> {
  const { code, stdout, stderr } = await spawnProcess(argv).exited;
  if (code !== 0) throw new Error(`${argv[0]} exited with code ${code}: ${stderr}`);
  return stdout;
}

/** Runs the workload `name` of load_generator.ts against `target`, in a new process, and returns its result. */
export async function runWorkload<Name extends keyof Workloads>(
  target: Target,
  name: Name,
  ...args: Parameters<Workloads[Name]>
): Promise<Awaited<ReturnType<Workloads[Name]>>> {
  const request = JSON.stringify({ target, name, args });
  return JSON.parse(await captureStdout([BUN_PATH, `${ROOT}tools/bench/load_generator.ts`, request]));
}

/** Returns the requests per second that `wrk` reaches for `path`, over 32 connections and after a warm-up. */
export async function measureRequestRate({ port, token }: Target, path: string): Promise<number> {
  const args = ["-t1", "-c32", "-H", `Authorization: Bearer ${token}`, `http://127.0.0.1:${port}${path}`];
  await captureStdout(["wrk", "-d1s", ...args]);
  const output = await captureStdout(["wrk", "-d2s", ...args]);
  if (output.includes("Non-2xx")) throw new Error(`expected status 200 for every request: ${output}`);
  return Number(/Requests\/sec:\s+([\d.]+)/.exec(output)![1]);
}

/**
 * Calls `measure` with the argv of each implementation, round-robin, so that drift in the machine's speed affects
 * all of them. Returns the results indexed by implementation, then by pass.
 */
export async function compareImplementations<Result>(
  measure: (argv: string[]) => Promise<Result>,
  passCount = 3,
): Promise<Result[][]> {
  const argvs = Object.values(IMPLEMENTATIONS);
  const results = argvs.map((): Result[] => []);
  for (let pass = 0; pass < passCount; pass++) {
    for (const [index, argv] of argvs.entries()) results[index].push(await measure(argv));
  }
  return results;
}

/** Like `compareImplementations`, but each call of `measure` gets a new server whose file has `content`. */
export function compareServers<Result>(
  content: object,
  measure: (server: Server) => Promise<Result>,
  passCount?: number,
): Promise<Result[][]> {
  return compareImplementations(async (argv) => {
    await using server = await startServer({ argv, content });
    return await measure(server);
  }, passCount);
}

export function printComparisonHeader(): void {
  const names = Object.keys(IMPLEMENTATIONS);
  printHeader("measure", ...names, ...names.slice(1).map((name) => `÷ ${name}`));
}

/** Prints `aggregate` of each implementation's samples, then the ratio of the product's value to each other value. */
export function printComparisonRow<Result>(
  label: string,
  results: Result[][],
  getSamples: (result: Result) => number | number[],
  aggregate = getMedian,
): void {
  const [productValue, ...peerValues] = results.map((passes) => aggregate(passes.flatMap(getSamples)));
  printRow(
    label,
    productValue,
    ...peerValues,
    ...peerValues.map((value) => formatRatio(productValue, value)),
  );
}
