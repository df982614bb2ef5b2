// @ts-nocheck: tests are untyped
import { existsSync } from "node:fs";
import { readJson } from "./files.ts";
import { PRODUCT_ARGV, spawnProcess } from "./process.ts";
import { waitUntil } from "./wait.ts";

/** The content of the directory after the last run has exited. */
export const FILES_WITHOUT_REGISTRY = ["presence.json", "presence.json.lock"];

/** Flags for a heartbeat every 100 ms. */
export const QUICK_HEARTBEATS = ["--away-after", "0.5"];

/** A command that prints its pid and then sleeps for a minute. */
export const SLEEP_COMMAND = ["sh", "-c", "echo $$; exec sleep 60 >/dev/null 2>&1"];

export function buildRunArgv(file, flags, ...command) {
  return [...PRODUCT_ARGV, "run", "--file", file, ...flags, "--", ...command];
}

export const readFocus = (file) => existsSync(file) ? readJson(file).current_focus : undefined;

export function isSignedOff(file) {
  const { left_at, liveness } = readJson(file);
  return left_at === liveness;
}

export function waitForHeartbeat(file) {
  const { liveness } = readJson(file);
  return waitUntil(() => readJson(file).liveness !== liveness);
}

/** Returns true if `pid` exists and is not a zombie. */
export function isProcessAlive(pid) {
  const { stdout } = new Deno.Command("ps", { args: ["-o", "stat=", "-p", `${pid}`] }).outputSync();
  return /^\s*[^Z\s]/.test(new TextDecoder().decode(stdout));
}

/** Starts a `run` whose command prints its pid. Resolves after the run's first write, which precedes the command. */
export async function startRun(argv, options) {
  const run = spawnProcess(argv, options);
  const childPid = Number(await waitUntil(() => /^\d+/.exec(run.stdout)?.[0], () => run.stderr));
  return Object.assign(run, { childPid, killChild: () => Deno.kill(childPid, "SIGKILL") });
}
