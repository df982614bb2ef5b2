import { dirname, isAbsolute } from "node:path";
import { getErrorCode, tryOrUndefined } from "../util/os_error.ts";
import { acquireLock } from "./lock.ts";
import { createPrivateDirectory } from "./ownership.ts";
import { replaceFile } from "./write.ts";

/** It has no equivalent flag, because other users can read a command line. */
export const TOKEN_VARIABLE = "TIMMY_PRESENCE_TOKEN";
const LOCK_TIMEOUT_MS = 2000;

export function generateToken(): string {
  return crypto.getRandomValues(new Uint8Array(16)).toHex();
}

/** Returns "" if `path` does not exist, and throws on any other error. */
export function readTokenFile(path: string): string {
  try {
    return Deno.readTextFileSync(path).trim();
  } catch (error) {
    if (getErrorCode(error) === "ENOENT") return "";
    throw error;
  }
}

/** Returns the token stored at `path`, which it creates if absent. Throws if it can neither read nor create it. */
export async function loadTokenFile(path: string): Promise<string> {
  const directory = dirname(path);
  createPrivateDirectory(directory);
  // The lock makes services that start concurrently agree on one token.
  using lock = Deno.openSync(directory);
  await acquireLock(lock, LOCK_TIMEOUT_MS);
  // A copy or a restored backup may have wider permissions.
  tryOrUndefined(() => Deno.chmodSync(directory, lock.statSync().mode! & 0o700));
  tryOrUndefined(() => Deno.chmodSync(path, 0o600));
  if (!readTokenFile(path)) replaceFile(path, new TextEncoder().encode(`${generateToken()}\n`));
  return readTokenFile(path);
}

export function getEnvironmentToken(): string | undefined {
  return Deno.env.get(TOKEN_VARIABLE)?.trim() || undefined;
}

/** Returns the token file's path and an unexpanded form that clients may see, or undefined without a home. */
export function locateTokenFile(): { path: string; publicName: string } | undefined {
  const name = "timmy-presence/token";
  const stateHome = Deno.env.get("XDG_STATE_HOME") ?? "";
  if (isAbsolute(stateHome)) return { path: `${stateHome}/${name}`, publicName: `$XDG_STATE_HOME/${name}` };
  const home = tryOrUndefined(() => Deno.realPathSync(Deno.env.get("HOME") ?? ""));
  return home ? { path: `${home}/.local/state/${name}`, publicName: `~/.local/state/${name}` } : undefined;
}
