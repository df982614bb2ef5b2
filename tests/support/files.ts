import example from "../fixtures/example.json" with { type: "json" };

export { example };

export interface TempDirectory extends Disposable {
  dir: string;
  /** The path of `presence.json` in `dir`. */
  file: string;
}

/** Encodes a string as UTF-8, and any other value as JSON. */
export function encodeContent(value: unknown): Uint8Array<ArrayBuffer> {
  return new TextEncoder().encode(typeof value === "string" ? value : JSON.stringify(value));
}

/** Returns the ISO 8601 timestamp that is `seconds` before the current time. */
export function formatSecondsAgo(seconds: number): string {
  return new Date(Date.now() - seconds * 1000).toISOString();
}

/** Creates a valid presence document whose `liveness` is the current time. `fields` override the defaults. */
export function createPresence(focus = "Reading a diff", fields: object = {}) {
  return { version: 1, liveness: formatSecondsAgo(0), current_focus: focus, ...fields };
}

export function addSignOff(document: { liveness: string }) {
  return { ...document, left_at: document.liveness };
}

/** Truncates and rewrites `file`, keeping its inode. `content` is bytes, or a value for `encodeContent`. */
export function writeInPlace(file: string, content: unknown): void {
  Deno.writeFileSync(file, content instanceof Uint8Array ? content : encodeContent(content));
}

/** Replaces `file` by a rename. `content` is as for `writeInPlace`. */
export function writeAtomically(file: string, content: unknown): void {
  writeInPlace(`${file}.new`, content);
  Deno.renameSync(`${file}.new`, file);
}

export function readJson(file: string) {
  return JSON.parse(Deno.readTextFileSync(file));
}

/** Returns the sorted entry names of `directory`. */
export function listDirectory(directory: string): string[] {
  return [...Deno.readDirSync(directory)].map(({ name }) => name).sort();
}

export function createFifo(path: string): void {
  const { code } = new Deno.Command("mkfifo", { args: [path] }).outputSync();
  if (code !== 0) throw new Error(`mkfifo ${path} exited with code ${code}`);
}

/** Creates a temporary directory that is removed on disposal. Writes `content`, if given, to its presence file. */
export function createTempDirectory(content?: unknown): TempDirectory {
  const dir = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "timmy-test-" }));
  const file = `${dir}/presence.json`;
  if (content !== undefined) writeAtomically(file, content);
  return { dir, file, [Symbol.dispose]: () => Deno.removeSync(dir, { recursive: true }) };
}

/** Creates a temporary directory that is removed when the test module unloads. */
export function createSharedTempDirectory(): TempDirectory {
  const directory = createTempDirectory();
  addEventListener("unload", () => directory[Symbol.dispose]());
  return directory;
}
