// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import manifest from "../../package.json" with { type: "json" };
import { createFifo, createPresence, createTempDirectory, writeAtomically } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import {
  createHomeEnv,
  findFreePort,
  getSourceArgv,
  PRODUCT_ARGV,
  runCli,
  spawnProcess,
} from "../support/process.ts";
import { startServiceProcess } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

for (const signal of ["SIGINT", "SIGTERM"]) {
  Deno.test(`serve closes its WebSockets with 1001 and exits 0 on ${signal}`, async () => {
    await using service = await startServiceProcess({ content: createPresence() });
    const client = await service.openFeed();
    assert.equal((await service.stop(signal)).code, 0);
    assert.equal(await waitUntil(() => client.closeCode), 1001);
  });
}

Deno.test("the default command serves ~/.timmy/presence.json, with settings from the environment", async () => {
  using home = createTempDirectory();
  Deno.mkdirSync(`${home.dir}/.timmy`);
  writeAtomically(`${home.dir}/.timmy/presence.json`, createPresence("at home"));
  const port = findFreePort();
  const env = { ...await createHomeEnv(home.dir), TIMMY_PRESENCE_PORT: String(port) };
  await using program = spawnProcess(PRODUCT_ARGV, { env });
  await waitUntil(() => program.stdout.includes(`${home.dir}/.timmy/presence.json`));
  const { search } = new URL(/http:\S+/.exec(program.stdout)[0]);
  assert.equal(
    (await (await fetch(`http://127.0.0.1:${port}/presence.json${search}`)).json()).current_focus,
    "at home",
  );
});

Deno.test("serve prefers a flag to its environment variable", async () => {
  await using service = await startServiceProcess({
    content: createPresence("flag"),
    env: { TIMMY_PRESENCE_FILE: "/nowhere" },
  });
  assert.equal((await service.fetchSnapshot()).presence.current_focus, "flag");
});

Deno.test("a usage error exits 2 with one line that names the cause and no credential", async () => {
  await using service = await startServiceProcess();
  const usageErrors = [
    [["--port", String(service.port)], /in use.*--port/],
    [["--port", "http"], /--port.*0 to 65535/],
    [["--port"], /--port.*missing/],
    [[], /TIMMY_PRESENCE_PORT/, { TIMMY_PRESENCE_PORT: "70000" }],
    [["--host", ""], /--host/],
    [["--away-after", "5m"], /--away-after.*seconds/],
    [["--max-viewers", "0"], /--max-viewers/],
    [["--allow-origin", "https://a.example"], /unknown option/],
    [["--share", "focus,secrets"], /--share.*focus,mood,threads,events,concerns.*status/],
    [["--share", "focus", "--share", "mood"], /--share.*once.*focus,mood/],
    [["link", "--port", "0"], /--port/],
    [["--share", ""], /--share/],
    [["--public", "--share", "mood"], /--public.*--share/],
    [["--public"], /--public.*TIMMY_PRESENCE_SHARE/, { TIMMY_PRESENCE_SHARE: "mood" }],
    [["--public=no"], /unknown option '--public=…'/],
    [[], /TIMMY_PRESENCE_AWAY_AFTER/, { TIMMY_PRESENCE_AWAY_AFTER: "soon" }],
    [["--prot", "1"], /Did you mean --port/],
    [["srve"], /Did you mean serve/],
    [["--from", "localhost:4222"], /--from.*nats:\/\/HOST:PORT/],
    [["--publish", "nats://timmy:s3cret#@localhost"], /--publish.*%23/],
    [["--form=nats://timmy:s3cret@localhost"], /unknown option/],
    [["--publsh=nats://timmy:s3cret@localhost"], /unknown option '--publsh=…'/],
    [["-ps3cret"], /unknown option/],
    [["s3cret0123456789"], /unknown command/],
    [["help", "s3cret"], /unknown command/],
    [["status", "--url", "ftp://a/?token=s3cret"], /--url.*http/],
    [["serve", "nats://timmy:s3cret@localhost"], /too many arguments/],
    [["--from", "nats://localhost"], /--from.*TIMMY_PRESENCE_PUBLISH/, {
      TIMMY_PRESENCE_PUBLISH: "nats://s3cret@localhost",
    }],
    [["--public"], /--public.*TIMMY_PRESENCE_TOKEN/, { TIMMY_PRESENCE_TOKEN: "x" }],
  ];
  for (const [args, cause, env] of usageErrors) {
    const { code, stderr } = await runCli(args, { env });
    assert.equal(code, 2, stderr);
    assert.match(stderr, /^timmy-presence: .*\n$/);
    assert.match(stderr, cause);
    assert.doesNotMatch(stderr, /s3cret/);
  }
});

Deno.test("serve logs each change of status or problems once, with control characters escaped", async () => {
  await using service = await startServiceProcess({ content: createPresence() });
  const client = await service.openFeed();
  for (const [focus, mood] of [["a", "\x1b[2J\x9b\nforged"], ["b", "calm"], ["c", "idle"], ["", "idle"]]) {
    service.writeFile(createPresence(focus, { mood }));
    await client.waitForFocus(focus);
  }
  await waitUntil(() => service.stderr.includes("status: idle"));
  assert.deepEqual(service.stderr.trimEnd().split("\n").map((line) => line.replace(/^\S+ |;.*/g, "")), [
    "status: active",
    `invalid (${service.file}): mood is "\\u001b[2J\\u009b\\nforged"`,
    "problems: none",
    "status: idle",
  ]);
});

Deno.test("serve reports its version at startup and in /health", async () => {
  await using service = await startServiceProcess();
  const { headers } = await fetch(`${service.url}health`, { method: "HEAD" });
  assert.equal(headers.get("X-Timmy-Presence-Version"), manifest.version);
  assert.ok(service.stdout.includes(`timmy-presence ${manifest.version}`));
});

Deno.test("serve revokes its run permission at startup", async () => {
  using home = createTempDirectory();
  const preloadPath = `${home.dir}/preload.js`;
  Deno.writeTextFileSync(
    preloadPath,
    `const printRunPermission = () => console.log("run is", Deno.permissions.querySync({ name: "run" }).state);
    printRunPermission();
    Deno.addSignalListener("SIGUSR2", printRunPermission);`,
  );
  await using service = await startServiceProcess({ product: getSourceArgv("--preload", preloadPath) });
  service.signal("SIGUSR2");
  await waitUntil(() => service.stdout.match(/run is/g).length === 2);
  assert.match(service.stdout, /run is granted.*run is (prompt|denied)/s);
});

Deno.test("serve ignores SIGHUP under nohup", async () => {
  await using service = await startServiceProcess({
    content: createPresence(),
    product: ["nohup", ...PRODUCT_ARGV],
  });
  const client = await service.openFeed();
  service.signal("SIGHUP");
  service.writeFile(createPresence("still here"));
  await client.waitForFocus("still here");
  assert.equal((await service.fetchSnapshot()).status, "active");
  assert.equal((await service.stop("SIGTERM")).code, 0);
});

withPrerequisites("python3")("serve exits 0 when its terminal closes", async () => {
  using home = createTempDirectory();
  const closeTerminalScript = `import os, pty, sys
pid, terminal = pty.fork()
if pid == 0: os.execvp(sys.argv[1], sys.argv[1:])
output = b""
while b"status:" not in output: output += os.read(terminal, 999)
os.close(terminal)
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))`;
  await using python = spawnProcess([
    "python3",
    "-c",
    closeTerminalScript,
    ...PRODUCT_ARGV,
    "--port",
    "0",
    "--file",
    home.file,
  ]);
  assert.equal(await waitUntil(() => python.stdout), "0\n");
});

withPrerequisites("linux")(
  "serve starts, and stops on SIGTERM, when standard output is a full pipe",
  async () => {
    using home = createTempDirectory(createPresence());
    createFifo(`${home.dir}/pipe`);
    const fillPipeScript = 'exec 3<> "$0"; head -c 65536 /dev/zero >&3; exec "$@" >&3';
    await using program = spawnProcess([
      "sh",
      "-c",
      fillPipeScript,
      `${home.dir}/pipe`,
      ...PRODUCT_ARGV,
      "--port",
      "0",
      "--file",
      home.file,
    ]);
    await waitUntil(() => program.stderr.includes("status: active"));
    program.signal("SIGTERM");
    await waitUntil(() => program.code === 0);
  },
);

Deno.test("serve and update treat an empty environment variable as unset", async () => {
  using home = createTempDirectory();
  const names = ["FILE", "AWAY_AFTER", "HOST", "PORT", "TOKEN", "SHARE", "PUBLISH", "FROM"];
  const env = {
    ...await createHomeEnv(home.dir),
    ...Object.fromEntries(names.map((name) => [`TIMMY_PRESENCE_${name}`, ""])),
  };
  assert.deepEqual(await runCli(["update"], { env }), { code: 0, stdout: "", stderr: "" });
  await using service = await startServiceProcess({ file: `${home.dir}/.timmy/presence.json`, env });
  assert.equal((await service.fetchSnapshot()).status, "idle");
  assert.equal((await fetch(`${service.url}snapshot.json?token=`)).status, 401);
});
