import assert from "node:assert/strict";
import { listDirectory } from "./files.ts";
import { ROOT, type SpawnOptions, spawnProcess } from "./process.ts";

/** Runs `script` with `sh -e`, asserts exit code 0, and returns its stdout. */
export async function runShell(script: string, options: SpawnOptions = {}): Promise<string> {
  const { code, stdout, stderr } = await spawnProcess(["sh", "-ec", script], options).exited;
  assert.equal(code, 0, `script exited with code ${code}: ${script}\n${stdout}${stderr}`);
  return stdout;
}

/** Copies the working tree, without ignored files, to a new Git repository in `directory`. Returns its path. */
export async function createFreshClone(directory: string): Promise<string> {
  const clonePath = `${directory}/clone`;
  await Deno.mkdir(clonePath);
  await runShell(
    `git ls-files -z --cached --others --exclude-standard | tar -cf - --null -T - | tar -xf - -C ${clonePath}`,
    { cwd: ROOT },
  );
  await runShell(
    "git init -q; git add -A; git -c user.name=test -c user.email=test@localhost commit -qm test",
    { cwd: clonePath },
  );
  return clonePath;
}

/** Builds the npm package from a fresh clone in `directory`. Returns the path of the tarball. */
export async function packTarball(directory: string): Promise<string> {
  const clonePath = await createFreshClone(directory);
  await runShell("npm pack", { cwd: clonePath });
  return `${clonePath}/${listDirectory(clonePath).find((name) => name.endsWith(".tgz"))}`;
}

/** Installs the existing build in `dist/` with npm, under `prefix`. Returns the path of the executable. */
export async function installPackage(prefix: string): Promise<string> {
  await runShell(`npm pack --ignore-scripts ${ROOT}; npm install --global --prefix . ./*.tgz`, {
    cwd: prefix,
  });
  return `${prefix}/bin/timmy-presence`;
}
