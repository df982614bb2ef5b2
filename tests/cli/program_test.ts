// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import manifest from "../../package.json" with { type: "json" };
import { runCli } from "../support/process.ts";

Deno.test("--help lists every command, and each command's help has an example", async () => {
  const overview = await runCli(["--help"]);
  for (const command of ["serve", "stream", "update", "run", "check", "status", "link", "demo"]) {
    const { code, stdout } = await runCli([command, "--help"]);
    assert.equal(code, 0);
    assert.ok(overview.stdout.includes(`\n  ${command} `), command);
    assert.match(stdout, new RegExp(`--(file|port).*Examples:\\n  timmy-presence ${command}`, "s"));
  }
});

Deno.test("--version prints the package's version", async () => {
  assert.deepEqual(await runCli(["--version"]), { code: 0, stdout: `${manifest.version}\n`, stderr: "" });
});

Deno.test("a mistyped command or flag gets a one-line suggestion", async () => {
  const cases = [[["udpate"], "update"], [["update", "--focsu", "x"], "--focus"], [
    ["status", "--jsno"],
    "--json",
  ]];
  for (const [args, suggestion] of cases) {
    const { code, stderr } = await runCli(args);
    assert.equal(code, 2);
    assert.match(stderr, new RegExp(`^timmy-presence: .*Did you mean ${suggestion}\\?\\)\\n$`));
  }
});
