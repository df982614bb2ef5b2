// @ts-nocheck: tests are untyped
// How the two installed builds treat the caller's environment. `deno task test:packaging` builds them first.
import assert from "node:assert/strict";
import { createSharedTempDirectory, createTempDirectory, listDirectory, readJson } from "../support/files.ts";
import { installPackage, runShell } from "../support/package.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { ROOT, spawnProcess } from "../support/process.ts";

const installed = createSharedTempDirectory();
const BUILDS = {
  "the package": await installPackage(installed.dir),
  "the single-file build": `${ROOT}dist/timmy-presence`,
};

const FOREIGN_VARIABLES = {
  "agent.mode": "on",
  "BASH_FUNC_greet%%": "() { echo hello\n}",
  "BASH_ENV": "/etc/passwd",
  "DENO_DIR": "/nowhere/deno",
  "DENO_V8_FLAGS": "--help",
  "DENO_CERT": "/nowhere/ca.pem",
  "NODE_OPTIONS": "--require dotenv/config",
  "NODE_CHANNEL_FD": "3",
  "NPM_CONFIG_REGISTRY": "not a URL",
  "OTEL_DENO": "true",
  "COMPLETE": "1",
  "TIMMY_PRESENCE_AWAY_AFTER": "",
  "http_proxy": "not a URL",
  "DENO_EMPTY": "",
  "DENO_LINES": "one\n'two' $three",
};
const SHELL_VARIABLE = /^(PWD|OLDPWD|SHLVL|_)=/;

for (const [build, command] of Object.entries(BUILDS)) {
  const registerTest = (name, testFunction) => withPrerequisites("linux")(`${build}: ${name}`, testFunction);
  const runAsCaller = (argv, env = {}, options = {}) =>
    spawnProcess(argv, {
      env: { HOME: installed.dir, PATH: "/nowhere", ...env },
      clearEnv: true,
      ...options,
    })
      .exited;

  registerTest(
    "run's command gets the caller's environment, working directory and descriptors, also when nested",
    async () => {
      using home = createTempDirectory();
      const run = [command, "run", "--file", home.file, "--"];
      const prefix = ["/bin/bash", "-pc", `LATIN=$'\\xe9' exec "$@" 3</etc/passwd`, "bash"];
      const outputs = [];
      for (const wrapper of [[], run, [...run, ...run]]) {
        const runWrapped = (...argv) =>
          runAsCaller([...prefix, ...wrapper, ...argv], FOREIGN_VARIABLES, { cwd: home.dir });
        const { stdout, ...rest } = await runWrapped("/usr/bin/env", "-0");
        const links = await runWrapped("/usr/bin/readlink", "/proc/self/cwd", "/proc/self/fd/3");
        outputs.push({
          variables: stdout.split("\0").filter((line) => !SHELL_VARIABLE.test(line)).sort(),
          rest,
          links,
        });
      }
      assert.ok(outputs[0].variables.includes("agent.mode=on"));
      assert.deepEqual(outputs.slice(1), [outputs[0], outputs[0]]);
    },
  );

  registerTest("update ignores the variables that the caller has set for other programs", async () => {
    using home = createTempDirectory();
    for (const [name, value] of Object.entries(FOREIGN_VARIABLES)) {
      const result = await runAsCaller([command, "update", "--file", home.file, "--focus", name], {
        [name]: value,
      });
      assert.deepEqual(result, { code: 0, stdout: "", stderr: "" });
      assert.equal(readJson(home.file).current_focus, name);
    }
  });

  registerTest("the first update fills the code cache", async () => {
    using home = createTempDirectory();
    await runAsCaller([command, "update"], { HOME: home.dir });
    await runShell(`grep -qa timmy-presence.js ${home.dir}/.cache/timmy-presence/deno-cache/v8_code_cache*`);
  });

  registerTest(
    "in a deleted working directory, an absolute path works and a relative one is rejected",
    async () => {
      using home = createTempDirectory();
      const runInDeletedDirectory = (...args) =>
        runAsCaller([
          "/bin/sh",
          "-c",
          'mkdir gone; cd gone; rmdir ../gone; exec "$@"',
          "sh",
          command,
          ...args,
        ], {
          PATH: "/bin",
        }, { cwd: home.dir });
      for (
        const args of [["update", "--file", home.file.slice(1)], ["run", "--file", home.file, "--", "pwd"]]
      ) {
        const { code, stdout, stderr } = await runInDeletedDirectory(...args);
        assert.equal(code, 2);
        assert.equal(stdout, "");
        assert.match(stderr, /working directory is deleted/);
        assert.deepEqual(listDirectory(home.dir), []);
      }
      assert.equal(
        (await runInDeletedDirectory("update", "--file", home.file, "--focus", "Written")).code,
        0,
      );
      assert.equal(readJson(home.file).current_focus, "Written");
    },
  );
}
