// @ts-nocheck: tests are untyped
// How the `compile:offline` build extracts itself. `deno task test:packaging` builds it first.
import assert from "node:assert/strict";
import { createTempDirectory, listDirectory } from "../support/files.ts";
import { createFreshClone, runShell } from "../support/package.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { ROOT, spawnProcess } from "../support/process.ts";
import { waitUntil } from "../support/wait.ts";

const EXECUTABLE = `${ROOT}dist/timmy-presence`;
const listExtractedBuilds = (cache) => listDirectory(cache).filter((name) => name !== "deno-cache");
const spawnBuild = (env, argv = [EXECUTABLE]) =>
  spawnProcess([...argv, "--version"], { env: { PATH: "/nowhere", ...env }, clearEnv: true });

async function assertRuns(env, argv?) {
  const { code, stdout, stderr } = await spawnBuild(env, argv).exited;
  assert.equal(stderr, "");
  assert.equal(code, 0);
  assert.match(stdout, /^\d+\.\d+\.\d+\n$/);
}

Deno.test("concurrent first starts of the single-file build extract one private copy, which later starts reuse", async () => {
  using home = createTempDirectory();
  const cache = `${home.dir}/.cache/timmy-presence`;
  await Promise.all(Array.from({ length: 6 }, () => assertRuns({ HOME: home.dir })));
  const getInode = () => Deno.statSync(`${cache}/${listDirectory(cache)[0]}/deno`).ino;
  const initialInode = getInode();
  await assertRuns({ HOME: home.dir });
  assert.equal(listExtractedBuilds(cache).length, 1);
  assert.equal(Deno.statSync(cache).mode & 0o777, 0o700);
  assert.equal(getInode(), initialInode);
});

withPrerequisites("setsid")(
  "the single-file build removes a partial extraction that a kill has left",
  async () => {
    using home = createTempDirectory();
    const cache = `${home.dir}/timmy-presence`;
    Deno.mkdirSync(cache);
    const first = spawnBuild({ XDG_CACHE_HOME: home.dir }, ["/usr/bin/setsid", EXECUTABLE]);
    await waitUntil(() =>
      listDirectory(cache).some((name) =>
        name.startsWith("partial") && listDirectory(`${cache}/${name}`).length > 0
      )
    );
    Deno.kill(-first.pid, "SIGKILL");
    assert.equal((await first.exited).stdout, "");
    await assertRuns({ XDG_CACHE_HOME: home.dir });
    assert.equal(listExtractedBuilds(cache).length, 1);
  },
);

withPrerequisites("root", "setpriv")(
  "the single-file build run as root leaves nothing in another user's home, and still runs for that user",
  async () => {
    using shared = createTempDirectory();
    const [HOME, copy] = [`${shared.dir}/home`, `${shared.dir}/timmy-presence`];
    await runShell(`chmod 1777 ${shared.dir}; install -d -o 4242 ${HOME}; install ${EXECUTABLE} ${copy}`);
    await assertRuns({ HOME, TMPDIR: shared.dir }, [copy]);
    assert.deepEqual(listDirectory(HOME), []);
    await assertRuns({ HOME, TMPDIR: shared.dir }, [
      "/usr/bin/setpriv",
      "--reuid=4242",
      "--regid=4242",
      "--clear-groups",
      copy,
    ]);
  },
);

Deno.test("the single-file build reports an unwritable cache in one line", async () => {
  const { code, stderr } = await spawnBuild({ XDG_CACHE_HOME: "/dev/null/cache", TMPDIR: "/dev/null" })
    .exited;
  assert.equal(code, 1);
  assert.match(stderr, /^timmy-presence: cannot extract into \/dev\/null\/cache.*XDG_CACHE_HOME.*\n$/);
});

withPrerequisites("git")("compile:offline --target packs the Deno binary of that platform", async () => {
  using home = createTempDirectory();
  const build = `${Deno.execPath()} task -q compile:offline --target aarch64-apple-darwin >&2`;
  const line = "$(sed -n 's/.*tail -n +\\([0-9]*\\).*/\\1/p;100q' dist/timmy-presence)";
  const header = await runShell(
    `${build}; tail -n +${line} dist/timmy-presence | tar -xzOf - deno | od -An -N8 -tx1`,
    { cwd: await createFreshClone(home.dir) },
  );
  assert.equal(header.trim(), "cf fa ed fe 0c 00 00 01"); // Mach-O, arm64
});

Deno.test("the single-file build extracts a truncated cache file again", async () => {
  using home = createTempDirectory();
  const cache = `${home.dir}/.cache/timmy-presence`;
  await assertRuns({ HOME: home.dir });
  for (const name of ["deno", "timmy-presence.js"]) {
    const path = `${cache}/${listExtractedBuilds(cache)[0]}/${name}`;
    Deno.truncateSync(path, Deno.statSync(path).size >> 1);
    await assertRuns({ HOME: home.dir });
  }
});
