import { existsSync } from "node:fs";
import { delimiter } from "node:path";

type RegisterTest = (name: string, testFunction: (context: Deno.TestContext) => void | Promise<void>) => void;

/** Returns the path of executable `name`. Debian installs servers in /usr/sbin, which only root's PATH includes. */
export function findExecutable(name: string): string | undefined {
  const directories = [...Deno.env.get("PATH")!.split(delimiter), "/usr/sbin"];
  return directories.map((directory) => `${directory}/${name}`)
    .find((path) => existsSync(path) && Deno.statSync(path).isFile);
}

function canRunCommand(name: string, ...args: string[]): boolean {
  const path = findExecutable(name);
  return path !== undefined && new Deno.Command(path, { args }).outputSync().success;
}

/** The prerequisites that are properties of the host. Any other prerequisite names an executable. */
const HOST_CHECKS: Record<string, () => boolean> = {
  "linux": () => Deno.build.os === "linux",
  "root": () => Deno.uid() === 0,
  // Requires CAP_SYS_ADMIN, which root lacks in a default container.
  "pid-namespace": () => canRunCommand("unshare", "--pid", "--fork", "true"),
};

function isAvailable(prerequisite: string): boolean {
  return HOST_CHECKS[prerequisite]?.() ?? findExecutable(prerequisite) !== undefined;
}

/**
 * Returns a `Deno.test` for tests that require each of `prerequisites`: a key of `HOST_CHECKS`, or an executable.
 * If one is missing the test is skipped, or fails when REQUIRE_EVERY_TEST is "true". A missing capability is always
 * a skip, because CI cannot install it.
 */
export function withPrerequisites(...prerequisites: string[]): RegisterTest {
  const missing = prerequisites.filter((prerequisite) => !isAvailable(prerequisite)).join(", ");
  if (!missing) return (name, testFunction) => Deno.test(name, testFunction);
  const ignore = Deno.env.get("REQUIRE_EVERY_TEST") !== "true" || missing === "pid-namespace";
  return (name) =>
    Deno.test(`${name} (requires ${missing})`, { ignore }, () => {
      throw new Error(`missing prerequisites: ${missing}`);
    });
}
