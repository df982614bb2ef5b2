// @ts-nocheck: tests are untyped
// Follows each installation method of docs/install.md as printed, and uses the result outside the clone.
import assert from "node:assert/strict";
import { dirname } from "node:path";
import { createBroker } from "../support/broker.ts";
import { openBrowser, openPage } from "../support/browser.ts";
import { extractSnippet } from "../support/docs.ts";
import { createTempDirectory } from "../support/files.ts";
import { createFreshClone, runShell } from "../support/package.ts";
import { findExecutable, withPrerequisites } from "../support/prerequisites.ts";
import { createHomeEnv, runCli, spawnProcess } from "../support/process.ts";
import { startServiceProcess } from "../support/service.ts";

const DENO_DIRECTORY = dirname(Deno.execPath());

/** Each function returns the script that installs the command under `dir`, and the PATH that the command gets. */
const METHODS = {
  "the single-file executable": (dir) => ({
    script: extractSnippet("install.md", "task compile", {
      "sudo ": "",
      "/usr/local": dir,
    }),
  }),
  "the package from its tarball, beside an older one": () => ({
    script: `touch timmy-presence-0.0.1.tgz; ${extractSnippet("install.md", "npm pack")}`,
  }),
  "the package from a git URL, globally": () => ({
    script: 'npm install --global --allow-git=root --install-links "git+file://$PWD"',
  }),
  "the package from a git URL, in a project": (dir) => ({
    script: `url=git+file://$PWD; cd ${dir}; echo {} > package.json; npm install --allow-git=root "$url"`,
    command: `${dir}/node_modules/.bin/timmy-presence`,
  }),
  "the bundle": (dir) => ({
    script: `deno task bundle; install -D dist/timmy-presence.js ${dir}/bin/timmy-presence`,
    PATH: DENO_DIRECTORY,
  }),
  "a launcher for the source": () => ({
    script: extractSnippet("install.md", "deno install"),
    PATH: DENO_DIRECTORY,
  }),
};

for (const [name, getMethod] of Object.entries(METHODS)) {
  withPrerequisites("linux", "npm", "git", "chromium", "nats-server")(
    `${name} delivers a write to the page and to a replica`,
    async () => {
      using home = createTempDirectory();
      const { script, command = `${home.dir}/bin/timmy-presence`, PATH = "/nowhere" } = getMethod(home.dir);
      const clone = await createFreshClone(home.dir);
      const pathPrefix = name.includes("package") ? "" : `${DENO_DIRECTORY}:`;
      await runShell(script, {
        cwd: clone,
        env: {
          PATH: pathPrefix + Deno.env.get("PATH"),
          DENO_INSTALL_ROOT: home.dir,
          npm_config_prefix: home.dir,
        },
      });
      const isFromSource = script.includes("main.ts");
      if (!isFromSource) Deno.removeSync(clone, { recursive: true });

      // A Deno or npm project in the working directory must have no effect.
      using workingDirectory = createTempDirectory();
      for (const name of ["deno.json", "package.json"]) {
        Deno.writeTextFileSync(`${workingDirectory.dir}/${name}`, "not JSON");
      }
      const env = { PATH, HOME: home.dir, ...(isFromSource && await createHomeEnv(home.dir)) };
      const userOptions = { product: [command], cwd: workingDirectory.dir, env, clearEnv: true };
      await using broker = await createBroker().start();
      await using publisher = await startServiceProcess({
        ...userOptions,
        file: "~/.timmy/presence.json",
        args: ["--publish", broker.url],
      });
      await using replica = await startServiceProcess({ ...userOptions, args: ["--from", broker.url] });
      assert.match(Deno.readLinkSync(`/proc/${publisher.pid}/exe`), /\/deno$/);
      const clients = [await publisher.openFeed(), await replica.openFeed()];
      await using browser = await openBrowser();
      const page = await openPage(browser, publisher.link);
      await page.waitForState({ connection: "live", status: "away" });

      assert.deepEqual(await runCli(["update", "--focus", "Installed"], userOptions), {
        code: 0,
        stdout: "",
        stderr: "",
      });
      for (const client of clients) {
        await client.waitForFocus("Installed");
      }
      await page.waitForState({ status: "active" });
      assert.match((await runCli(["status"], userOptions)).stdout, /Home.*Installed/s);
      assert.equal(
        (await runCli(["run", "--leave", "--", findExecutable("sh"), "-c", "exit 3"], userOptions)).code,
        3,
      );
      await page.waitForText(/Signed off/);
      assert.equal((await publisher.stop("SIGTERM")).code, 0);
    },
  );
}

withPrerequisites("npm", "git")("npx runs the package from a git URL", async () => {
  using home = createTempDirectory();
  const npx = `npx -y --allow-git=root git+file://${await createFreshClone(home.dir)}`;
  const script = `${npx} update --file ${home.file} --focus Fetched; ${npx} status --file ${home.file}`;
  assert.match(await runShell(script, { cwd: home.dir }), /Home.*Fetched/s);
});

withPrerequisites("git")(
  "compile embeds the bundle with no code cache and no telemetry, and keeps the previous executable if it fails",
  async () => {
    using home = createTempDirectory();
    const cwd = await createFreshClone(home.dir);
    const runTask = (name, env = {}) => spawnProcess([Deno.execPath(), "task", name], { cwd, env }).exited;
    const assertRuns = async () =>
      assert.match(await runShell("HOME=$PWD dist/timmy-presence --help", { cwd }), /^Usage/m);
    await runTask("compile:offline");

    const { code, stderr } = await runTask("compile", { DENORT_BIN: `${home.dir}/missing` });
    assert.equal(code, 1);
    assert.match(stderr, /run `deno task compile:offline`/);
    await assertRuns();

    // With Deno itself as the base runtime, the build completes but does not run the program.
    assert.equal((await runTask("compile", { DENORT_BIN: Deno.execPath(), OTEL_DENO: "true" })).code, 0);
    for (
      const text of [
        "as a status page and a WebSocket feed",
        '"code_cache_key":null',
        '"tracing_enabled":false',
      ]
    ) {
      await runShell(`grep -qa '${text}' dist/timmy-presence`, { cwd });
    }

    await runTask("compile:offline");
    await assertRuns();
  },
);
