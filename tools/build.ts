export const BUNDLE = "dist/timmy-presence.js";
export const EXECUTABLE = "dist/timmy-presence";

/**
 * The Deno flags of every build. The `start` task and docs/install.md repeat them, and a test compares all three.
 * Without the V8 flags, V8 retains the heap that it grew while many clients were connecting. `--optimize-for-size`
 * prevents that too, but its extra collections delay a large save by a sixth.
 */
export const RUNTIME_FLAGS: string[] = [
  "--no-prompt",
  "--allow-read",
  "--allow-write",
  "--allow-net",
  "--allow-env",
  "--allow-run",
  "--allow-sys=networkInterfaces",
  "--v8-flags=--max-semi-space-size=2,--heap-growing-percent=10,--memory-saver-mode",
];

/** Runs `command` and returns its stdout. If it fails, prints `failureHint` and exits with the command's exit code. */
export async function runBuildStep(
  command: string,
  args: string[],
  failureHint?: string,
): Promise<Uint8Array> {
  const { code, stdout } = await new Deno.Command(command, { args, stderr: "inherit" }).output();
  if (code === 0) return stdout;
  if (failureHint) console.error(failureHint);
  Deno.exit(code);
}

/** Concatenates `tools/launchers/<name>.sh`, which locates Deno and the bundle, and `start.sh`, which executes them. */
export function createLauncherScript(name: "package" | "one_file"): string {
  const readScript = (stem: string): string => Deno.readTextFileSync(`tools/launchers/${stem}.sh`);
  return readScript(name) + readScript("start").replace("@FLAGS@", RUNTIME_FLAGS.join(" "));
}

/** Writes `parts` to `path` with mode 0755. It renames a temporary file, because the previous build may be running. */
export async function writeExecutable(path: string, ...parts: BlobPart[]): Promise<void> {
  const temporaryPath = `${path}.next`;
  await Deno.writeFile(temporaryPath, new Blob(parts).stream());
  await Deno.chmod(temporaryPath, 0o755);
  await Deno.rename(temporaryPath, path);
}
