// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { dirname } from "node:path";
import { createPresence, createTempDirectory, listDirectory } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { createHomeEnv, runCli, spawnProcess, UNPRIVILEGED_ARGV } from "../support/process.ts";
import { DATA_ROUTES, sendRawRequest, startServiceProcess } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

const TOKEN = "s3cret+/=";
const content = createPresence("private thought", { mood: "tired" });

/** The headers and request options of various clients. None of them may affect authorization. */
const CLIENT_VARIANTS = [
  [{}],
  [{ Host: "127.0.0.1:8023", Origin: "http://localhost:5173" }],
  [{ Host: "example.com", Origin: "https://other.example" }],
  [{ "X-Forwarded-For": "127.0.0.1", Authorization: "Basic eDp5" }],
  [{}, { version: "1.0" }],
];

/** Asserts the access of a client on every data route. `expected` is "owner", "guest" or "denied". */
async function assertAccess(service, expected, query = "", headers = {}, options = {}) {
  for (const route of DATA_ROUTES) {
    const { status, text } = await sendRawRequest(service.port, `/${route}${query}`, headers, options);
    const actual = status === 401 ? "denied" : text.includes('"Working"') ? "guest" : "owner";
    assert.equal(actual, expected, route + query);
    assert.equal(text.includes("private thought"), expected === "owner", route + query);
    if (status !== 101) assert.match(text, /access-control-allow-origin: \*/i);
    if (service.token) assert.ok(!text.includes(service.token));
  }
}

/** Each value is the service options, the access without a token, and the access with an invalid one. */
const POLICIES = {
  "the defaults": [{}, "denied", "denied"],
  "TIMMY_PRESENCE_TOKEN": [{ env: { TIMMY_PRESENCE_TOKEN: TOKEN } }, "denied", "denied"],
  "--share": [{ args: ["--share", "mood"] }, "guest", "denied"],
  "TIMMY_PRESENCE_SHARE": [{ env: { TIMMY_PRESENCE_SHARE: "status" } }, "guest", "denied"],
  "--public": [{ args: ["--public"] }, "owner", "owner"],
};

for (const [name, [options, withoutToken, withInvalidToken]] of Object.entries(POLICIES)) {
  Deno.test(`serve authorizes a client by its token alone, with ${name}`, async () => {
    await using service = await startServiceProcess({ content, ...options });
    for (const [headers, requestOptions] of CLIENT_VARIANTS) {
      await assertAccess(service, withoutToken, "", headers, requestOptions);
      await assertAccess(service, "owner", service.query, headers, requestOptions);
      await assertAccess(
        service,
        "owner",
        "",
        { ...headers, Authorization: `Bearer ${service.token}` },
        requestOptions,
      );
    }
    for (const invalidToken of ["s3cret", `${service.token}x`, "%ff"]) {
      await assertAccess(service, withInvalidToken, `?token=${invalidToken}`);
      await assertAccess(service, withInvalidToken, "", { Authorization: `Bearer ${invalidToken}` });
    }
    assert.ok(!(service.stdout + service.stderr).includes("s3cret"));
  });
}

Deno.test("demo is public, unless it has a token or --share", async () => {
  const cases = [
    [{}, 200, undefined],
    [{ args: ["--share", "focus,mood"] }, 200, ["threads", "events", "concerns"]],
    [{ env: { TIMMY_PRESENCE_TOKEN: TOKEN } }, 401],
  ];
  for (const [options, expectedStatus, expectedWithheld] of cases) {
    await using demo = await startServiceProcess({ command: "demo", ...options });
    const response = await fetch(`${demo.url}snapshot.json`);
    assert.equal(response.status, expectedStatus);
    if (response.ok) assert.deepEqual((await response.json()).withheld, expectedWithheld);
    await demo.stop("SIGTERM");
  }
});

for (const [command, host] of [["serve", "127.0.0.1"], ["demo", "127.0.0.1"], ["serve", "localhost"]]) {
  Deno.test(`the link command that ${command} --host ${host} prints gives a working URL`, async () => {
    const env = { TIMMY_PRESENCE_TOKEN: "a+b#c&d%41/=" };
    await using service = await startServiceProcess({ command, content, env, args: ["--host", host] });
    const [, linkCommand] = await waitUntil(() => /TIMMY_PRESENCE_TOKEN: (.*)/.exec(service.stdout));
    // The shell's own settings must not override the service's address.
    const shellEnv = { ...env, TIMMY_PRESENCE_HOST: "127.0.0.2", TIMMY_PRESENCE_PORT: "1" };
    const url = new URL((await spawnProcess(["sh", "-c", linkCommand], { env: shellEnv }).exited).stdout);
    assert.equal(url.origin, `http://${host}:${service.port}`);
    assert.equal((await fetch(`${url.origin}/snapshot.json${url.search}`)).status, 200);
    if (command === "serve" && host === "127.0.0.1") await assertAccess(service, "owner", url.search);
    await service.stop("SIGTERM");
  });
}

Deno.test("link prints only the URLs that serve prints, and never creates a token", async () => {
  using state = createTempDirectory();
  const env = { XDG_STATE_HOME: state.dir };
  const withoutToken = await runCli(["link"], { env });
  assert.equal(withoutToken.code, 1);
  assert.equal(withoutToken.stdout, "");
  assert.match(withoutToken.stderr, /no token yet/);
  assert.deepEqual(listDirectory(state.dir), []);
  for (const host of ["127.0.0.1", "0.0.0.0"]) {
    await using service = await startServiceProcess({ env, args: ["--host", host] });
    const stdout = `${service.stdout.match(/http:\S+/g).join("\n")}\n`;
    assert.deepEqual(await runCli(["link", "--host", host, "--port", `${service.port}`], { env }), {
      code: 0,
      stdout,
      stderr: "",
    });
  }
});

Deno.test("serve --share prints a labelled private link and a guest link", async () => {
  await using service = await startServiceProcess({ args: ["--share", "mood"] });
  const [ownerLine, guestLine] = service.stdout.split("\n");
  assert.match(ownerLine, /^Private/);
  assert.ok(ownerLine.endsWith(service.query), ownerLine);
  assert.equal(guestLine, `Guest link to share, which shows status, mood: ${service.url}?guest`);
});

Deno.test("serve stores its token in a private file, names that file in a 401, and replaces a deleted one", async () => {
  using home = createTempDirectory();
  const env = await createHomeEnv(home.dir);
  const path = `${home.dir}/.local/state/timmy-presence/token`;
  await using first = await startServiceProcess({ env });
  await using second = await startServiceProcess({ env });
  assert.equal(second.token, first.token);
  assert.equal(Deno.readTextFileSync(path).trim(), first.token);
  assert.equal(Deno.statSync(path).mode & 0o777, 0o600);
  assert.equal(Deno.statSync(dirname(path)).mode & 0o777, 0o700);
  const { text } = await sendRawRequest(first.port, "/snapshot.json");
  assert.ok(text.includes("~/.local/state/timmy-presence/token"), text);
  assert.ok(!text.includes(home.dir), text);
  // A working `link` command would need the bind address and perhaps a path, which a denied client must not see.
  assert.doesNotMatch(text, /timmy-presence link/);
  assert.ok(!first.stderr.includes(first.token));
  Deno.removeSync(path);
  await using third = await startServiceProcess({ env });
  assert.match(third.token, /^[\da-f]{32}$/);
  assert.notEqual(third.token, first.token);
});

Deno.test("services that start concurrently load the same token", async () => {
  using state = createTempDirectory();
  await using stack = new AsyncDisposableStack();
  const env = { XDG_STATE_HOME: `${state.dir}/new` };
  const services = await Promise.all(
    Array.from({ length: 6 }, async () => stack.use(await startServiceProcess({ env }))),
  );
  assert.equal(new Set(services.map(({ token }) => token)).size, 1);
  assert.deepEqual(listDirectory(`${state.dir}/new/timmy-presence`), ["token"]);
});

Deno.test("serve uses a temporary token if the home directory is read-only or missing", async () => {
  using home = createTempDirectory();
  Deno.chmodSync(home.dir, 0o500);
  for (const dir of [home.dir, `${home.dir}/absent`]) {
    await using service = await startServiceProcess({
      content,
      env: await createHomeEnv(dir),
      product: UNPRIVILEGED_ARGV,
    });
    assert.match(service.stdout, /cannot be saved.*this run only/);
    await assertAccess(service, "denied");
    await assertAccess(service, "owner", service.query);
  }
});

withPrerequisites("root", "setpriv", "curl")(
  "serve denies another local user both the snapshot and the token file",
  async () => {
    using state = createTempDirectory();
    Deno.chmodSync(state.dir, 0o755);
    await using service = await startServiceProcess({ content, env: { XDG_STATE_HOME: state.dir } });
    const runAsOtherUser = (...argv) =>
      spawnProcess(["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", ...argv]).exited;
    assert.match(
      (await runAsOtherUser("curl", "-si", `${service.url}snapshot.json`)).stdout,
      /^HTTP\/1.1 401/,
    );
    assert.match((await runAsOtherUser("cat", `${state.dir}/timmy-presence/token`)).stderr, /denied/);
  },
);

Deno.test("serve --host 0.0.0.0 prints a link with an external address", async () => {
  await using service = await startServiceProcess({ content, args: ["--host", "0.0.0.0"] });
  const externalInterfaces = Deno.networkInterfaces().filter(({ family, address }) =>
    family === "IPv4" && !/^(127|169\.254)\./.test(address)
  );
  assert.equal(new URL(service.link).hostname, externalInterfaces[0]?.address ?? "127.0.0.1");
  await assertAccess(service, "denied");
  await assertAccess(service, "owner", service.query);
});

const hasIpv6 = Deno.networkInterfaces().some(({ address }) => address === "::1");
Deno.test("serve listens on an IPv6 address (requires ::1)", { ignore: !hasIpv6 }, async () => {
  await using service = await startServiceProcess({ content, args: ["--host", "::1"] });
  assert.equal(service.link, `http://[::1]:${service.port}/${service.query}`);
  await assertAccess(service, "owner", service.query, {}, { host: "::1" });
  await assertAccess(service, "denied", "", {}, { host: "::1" });
});

Deno.test("serve requires no token for preflights and static routes, and responds 405 to a POST", async () => {
  await using service = await startServiceProcess({ content });
  const crossOriginHeaders = { Host: "example.com", Origin: "https://other.example" };
  for (const route of ["/snapshot.json", "/presence.json"]) {
    const { status, text } = await sendRawRequest(service.port, route, crossOriginHeaders, {
      method: "OPTIONS",
    });
    assert.equal(status, 204);
    assert.match(text, /allow-headers: Authorization/i);
    assert.equal(
      (await sendRawRequest(service.port, route, crossOriginHeaders, { method: "POST" })).status,
      405,
    );
  }
  for (const route of ["/", "/client.js", "/schema.json", "/health"]) {
    const { status, text } = await sendRawRequest(service.port, route, crossOriginHeaders);
    assert.equal(status, 200);
    assert.match(text, /allow-origin: \*/i);
    assert.doesNotMatch(text, /private thought/);
  }
});
