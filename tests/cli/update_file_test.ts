// @ts-nocheck: tests are untyped
// How `update` treats the file system: modes, owners, symlinks, the lock, and failed system calls.
import assert from "node:assert/strict";
import {
  createFifo,
  createPresence,
  createTempDirectory,
  example,
  listDirectory,
  readJson,
  writeInPlace,
} from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { UNPRIVILEGED_ARGV, withSyscallFault } from "../support/process.ts";
import { delay, waitUntil } from "../support/wait.ts";
import {
  assertIsFresh,
  assertUpdateFails,
  createRecentExample,
  listEvents,
  runUpdate,
  SILENT_SUCCESS,
} from "../support/writer.ts";

const getMode = (path) => Deno.statSync(path).mode & 0o777;

const registerStraceTest = withPrerequisites("linux", "strace");

Deno.test("update creates a private directory and file, and prints nothing", async () => {
  using home = createTempDirectory();
  const file = `${home.dir}/.timmy/presence.json`;
  assert.deepEqual(await runUpdate(file), SILENT_SUCCESS);
  assert.equal(getMode(`${home.dir}/.timmy`), 0o700);
  assert.equal(getMode(file), 0o600);
  assert.equal(readJson(file).current_focus, "");
  assertIsFresh(file);
});

Deno.test("update keeps the mode and the exact unknown values, and writes through a dangling symlink", async () => {
  using home = createTempDirectory();
  using target = createTempDirectory();
  Deno.symlinkSync(target.file, home.file);
  await runUpdate(home.file, ["--stdin"], { input: '{"id": 12345678901234567890, "ratio": 1.0}' });
  Deno.chmodSync(target.file, 0o664);
  await runUpdate(home.file, ["--focus", "-Verify", "--event=--help"]);
  assert.ok(Deno.lstatSync(home.file).isSymlink);
  assert.equal(getMode(target.file), 0o664);
  assert.match(
    Deno.readTextFileSync(target.file),
    /"-Verify".*12345678901234567890,\s+"ratio": 1\.0,.*"--help"/s,
  );
});

Deno.test("update resolves a symlink's relative target from the symlink's real directory", async () => {
  using home = createTempDirectory();
  using target = createTempDirectory();
  Deno.mkdirSync(`${target.dir}/inner`);
  Deno.symlinkSync(`${target.dir}/inner`, `${home.dir}/link`);
  Deno.symlinkSync("../presence.json", `${target.dir}/inner/up.json`);
  await runUpdate("link/up.json", ["--focus", "Up"], { cwd: home.dir });
  assert.equal(readJson(target.file).current_focus, "Up");
  assert.deepEqual(listDirectory(home.dir), ["link"]);
});

Deno.test("20 concurrent updates lose no event", async () => {
  using home = createTempDirectory();
  const events = Array.from({ length: 20 }, (_, index) => `event ${index}`);
  const results = await Promise.all(events.map((event) => runUpdate(home.file, ["--event", event])));
  assert.deepEqual(results, Array(20).fill(SILENT_SUCCESS));
  assert.deepEqual(listEvents(readJson(home.file)).sort(), events.sort());
});

registerStraceTest(
  "an update that is killed at any system call leaves the old or the new content, and no lock",
  async () => {
    using home = createTempDirectory(createPresence("old"));
    const outcomes = new Set();
    for (const syscall of ["flock", "write", "fsync", "/chmod", "/rename", "close:when=2"]) {
      const [name, ...condition] = syscall.split(":");
      const fault = [name, "signal=KILL", ...condition].join(":");
      const product = withSyscallFault(fault, `${home.file}.next`, `${home.file}.lock`);
      await runUpdate(home.file, ["--focus", "old"]);
      assert.notEqual((await runUpdate(home.file, ["--focus", "new"], { product })).code, 0, syscall);
      outcomes.add(readJson(home.file).current_focus);
      assert.ok(listDirectory(home.dir).length <= 3);
    }
    assert.deepEqual([...outcomes], ["old", "new"]);
    assert.equal((await runUpdate(home.file)).code, 0);
    assert.deepEqual(listDirectory(home.dir), ["presence.json", "presence.json.lock"]);
  },
);

Deno.test("update reports a lock timeout", async () => {
  using home = createTempDirectory(example);
  using lock = Deno.openSync(`${home.file}.lock`, { write: true, create: true });
  lock.lockSync(true);
  await assertUpdateFails(home.file, 1, /has held .*presence.json.lock for 5 s/);
});

Deno.test("update uses a read-only lock file, and names one that it cannot open", async () => {
  using home = createTempDirectory(example);
  const options = { product: UNPRIVILEGED_ARGV };
  Deno.writeTextFileSync(`${home.file}.lock`, "", { mode: 0o400 });
  assert.equal((await runUpdate(home.file, [], options)).code, 0);
  Deno.chmodSync(`${home.file}.lock`, 0);
  await assertUpdateFails(home.file, 1, /the lock \S+presence.json.lock: permission denied/, [], options);
});

registerStraceTest("update reports a full disk, and leaves no temporary file", async () => {
  using home = createTempDirectory(example);
  for (const syscall of ["write", "fsync"]) {
    const product = withSyscallFault(`${syscall}:error=ENOSPC`, `${home.file}.next`);
    await assertUpdateFails(home.file, 1, /no space left on device/, [], { product });
    assert.deepEqual(listDirectory(home.dir), ["presence.json", "presence.json.lock"]);
  }
});

registerStraceTest("update names a failed flock, fsync or rename, and the system's cause", async () => {
  using home = createTempDirectory(example);
  const cases = {
    "flock:error=ENOLCK": /flock failed: no locks available/,
    "fsync:error=EIO": /fsync failed: input\/output error/,
    "/rename:error=EDQUOT": /rename failed: disk quota exceeded/,
  };
  for (const [fault, cause] of Object.entries(cases)) {
    const product = withSyscallFault(fault, `${home.file}.next`, `${home.file}.lock`);
    await assertUpdateFails(home.file, 1, cause, [], { product });
  }
});

registerStraceTest("update writes on a file system that does not support fsync", async () => {
  using home = createTempDirectory();
  for (const errorCode of ["EOPNOTSUPP", "EINVAL", "ENOTTY"]) {
    const product = withSyscallFault(`fsync:error=${errorCode}`, `${home.file}.next`);
    assert.deepEqual(await runUpdate(home.file, ["--focus", errorCode], { product }), SILENT_SUCCESS);
    assert.equal(readJson(home.file).current_focus, errorCode);
  }
});

Deno.test("update reports a read-only directory", async () => {
  using home = createTempDirectory(example);
  Deno.chmodSync(home.dir, 0o500);
  await assertUpdateFails(home.file, 1, /permission denied/, [], { product: UNPRIVILEGED_ARGV });
  Deno.chmodSync(home.dir, 0o700);
});

Deno.test("an update under a strict umask does not lock out the next one", async () => {
  using home = createTempDirectory();
  const file = `${home.dir}/a/b/presence.json`;
  for (
    const product of [["sh", "-c", 'umask 0277; exec "$@"', "sh", ...UNPRIVILEGED_ARGV], UNPRIVILEGED_ARGV]
  ) {
    assert.deepEqual(await runUpdate(file, [], { product }), SILENT_SUCCESS);
  }
  assert.equal(getMode(`${home.dir}/a`), 0o700);
  assert.equal(getMode(file), 0o600);
  assert.equal(getMode(`${file}.lock`), 0o600);
});

withPrerequisites("root")(
  "everything that update creates as root belongs to the directory's owner",
  async () => {
    using home = createTempDirectory();
    Deno.chownSync(home.dir, 4242, 4242);
    const file = `${home.dir}/.timmy/presence.json`;
    await runUpdate(file);
    writeInPlace(file, createPresence("", { mood: "calm" }));
    await runUpdate(file);
    for (const path of [`${home.dir}/.timmy`, file, `${file}.lock`, `${file}.broken`]) {
      assert.equal(Deno.statSync(path).uid, 4242, path);
    }
  },
);

Deno.test("update waits for another program's in-place save to complete", async () => {
  using home = createTempDirectory('{"version": 1, "live');
  const exited = runUpdate(home.file);
  await waitUntil(() => listDirectory(home.dir).includes("presence.json.lock"));
  await delay(200);
  writeInPlace(home.file, createRecentExample());
  assert.deepEqual(await exited, SILENT_SUCCESS);
  assert.equal(readJson(home.file).current_focus, example.current_focus);
});

Deno.test("update does not replace a FIFO", async () => {
  using home = createTempDirectory();
  createFifo(home.file);
  assert.equal((await runUpdate(home.file)).code, 1);
  assert.ok(Deno.statSync(home.file).isFifo);
});

Deno.test("update rejects a path that names a directory, and creates nothing", async () => {
  using home = createTempDirectory();
  for (const path of ["new/", "new/.", "new/..", "."]) {
    const { code, stderr } = await runUpdate(path, [], { cwd: home.dir });
    assert.equal(code, 2, path);
    assert.match(stderr, /names a directory/);
    assert.deepEqual(listDirectory(home.dir), []);
  }
});
