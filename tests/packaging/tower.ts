// @ts-nocheck: tests are untyped
// The recipes of docs/feed.md, built and run in a real Vite and Express project.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { memoize } from "es-toolkit/function";
import { WebSocket } from "ws";
import { openBrowser, openPage } from "../support/browser.ts";
import { extractSnippet } from "../support/docs.ts";
import { createPresence, createSharedTempDirectory } from "../support/files.ts";
import { packTarball, runShell } from "../support/package.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { findFreePort, ROOT, runCli, spawnProcess } from "../support/process.ts";
import {
  formatRequest,
  openTcpSocket,
  sendRawRequest,
  startServiceProcess,
  UPGRADE_HEADERS,
} from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

const TOKEN = "the-t0ken";
const TSC =
  "node node_modules/typescript/bin/tsc --strict --exactOptionalPropertyTypes --module esnext --moduleResolution bundler --target es2022";

const VALID_TYPES =
  `import { connect, type Connection, type Mood, type Presence, type Snapshot } from "timmy-presence/client";
connect("/", ({ snapshot, connection }) => {
  const all: [Snapshot | null, Presence | null | undefined, Mood | undefined, Connection] =
    [snapshot, snapshot?.presence, snapshot?.presence?.mood, connection];
  if (snapshot?.status === "active") snapshot.presence.current_focus + snapshot.away_at.length;
}, { WebSocket, token: ({} as Record<string, string | undefined>).TOKEN });`;

const { dir } = createSharedTempDirectory();
const [port, servicePort] = [findFreePort(), findFreePort()];
const tower = `http://127.0.0.1:${port}/tower/`;
const env = { TIMMY_PRESENCE_TOKEN: TOKEN };
const product = [`${dir}/node_modules/.bin/timmy-presence`];
const runInProject = (lines) => runShell(lines, { cwd: dir });
const startService = (content?) =>
  startServiceProcess({ content, product, port: servicePort, args: ["--share", "focus,mood"], env });

async function startTower(argv) {
  const program = spawnProcess(argv, { cwd: dir, env });
  await waitUntil(
    () => fetch(tower).then((response) => response.text().then(() => true), () => false),
    () => program.stderr,
  ).catch((error) => program.stop().then(() => Promise.reject(error)));
  return program;
}

/** Installs and builds the project, once for all tests. */
const buildProject = memoize(async () => {
  const files = {
    "lamp.ts": extractSnippet("feed.md", "THREE"),
    "index.html": '<script type="module">import { lamp } from "./lamp.ts"; window.lamp = lamp;</script>',
    "server.ts": extractSnippet("feed.md", "createProxyMiddleware", {
      8023: servicePort,
      3000: `${port}, "127.0.0.1"`,
    }),
    "vite.config.js": extractSnippet("feed.md", "rewrite", { 8023: servicePort }),
    "valid.ts": VALID_TYPES,
    "node.ts": `import { WebSocket } from "ws";\n${VALID_TYPES}`,
    "invalid.ts":
      `${VALID_TYPES}\nconst mood: Mood = "calm";\nconnect("/", ({ snapshot }) => snapshot?.presence?.curent_focus);`,
  };
  for (const [name, text] of Object.entries(files)) Deno.writeTextFileSync(`${dir}/${name}`, text);
  await runInProject(`cp ${ROOT}tests/packaging/tower/* .; npm ci; npm install ${await packTarball(dir)}`);
  await runInProject(`npx vite build --base /tower/; ${TSC} --types node server.ts`);
});

function registerTest(name, testFunction) {
  withPrerequisites("npm", "git", "chromium")(name, () => buildProject().then(testFunction));
}

registerTest(
  "the client's types accept the scene and reject a mistake, and importing it starts nothing",
  async () => {
    await runInProject(`${TSC} --noEmit lamp.ts valid.ts; ${TSC} --noEmit --types node node.ts`);
    assert.match(await runInProject(`! ${TSC} --noEmit invalid.ts`), /"calm".*curent_focus/s);
    await runInProject(`node --input-type=module -e 'import "timmy-presence/client"'`);
  },
);

registerTest("the client's types are found with module commonjs, in TypeScript 5 and 7", async () => {
  for (const compiler of ["typescript-5", "typescript"]) {
    await runInProject(
      `node node_modules/${compiler}/bin/tsc --strict --noEmit --skipLibCheck --module commonjs --target es2022 valid.ts`,
    );
  }
});

registerTest("the scene's lamp follows every status, and no withheld text reaches the browser", async () => {
  await using express = await startTower(["node", "server.js"]);
  await using browser = await openBrowser();
  const [received, frames] = [[], []];
  const page = await openPage(browser, tower, {
    async preparePage(page) {
      await page.context().addCookies([{ name: "session", value: "v1sitor", url: tower }]);
      page.on("response", (response) => received.push(response.url(), response.text().catch(() => "")));
      page.on(
        "websocket",
        (socket) => socket.on("framereceived", ({ payload }) => frames.push(socket.url() + payload)),
      );
    },
  });
  const waitForIntensity = (intensity) => page.waitForFunction(`window.lamp?.intensity === ${intensity}`);
  await waitForIntensity(0.3);

  await using service = await startService();
  const runUpdate = (...args) => runCli(["update", "--file", service.file, ...args], { product });
  await waitForIntensity(0);
  await runUpdate("--focus", "In the open", "--concern", "s3cret", "--event", "s3cret");
  await waitForIntensity(3);
  await waitUntil(
    () => frames.join().includes("In the open") && /active.*s3cret/s.test(express.stdout),
    () => express.stdout,
  );
  await runUpdate("--leave");
  await waitForIntensity(0);
  await runUpdate();
  await waitForIntensity(1.5);
  await service.stop();
  await waitForIntensity(0.3);
  await waitUntil(() => /unknown.*s3cret/s.test(express.stdout));

  assert.doesNotMatch([...await Promise.all(received), ...frames].join(), new RegExp(`s3cret|${TOKEN}`));
  assert.deepEqual(page.errors, []);
  assert.equal(express.code, undefined);
});

registerTest(
  "the Express recipe keeps the app's socket and login, and does not pass a visitor's bearer token on",
  async () => {
    await using _service = await startService(createPresence("In the open"));
    await using express = await startTower(["node", "server.js"]);
    const appSocket = new WebSocket(`ws://127.0.0.1:${port}/chat`);
    assert.equal(String(await once(appSocket, "message")), "the app's own,false");
    appSocket.close();
    const visitor = { Authorization: "Bearer v1sitor" };
    for (const [route, status] of [["ws", 101], ["snapshot.json", 200]]) {
      assert.equal((await sendRawRequest(port, `/tower/presence/${route}`)).status, 403);
      const response = await sendRawRequest(port, `/tower/presence/${route}`, visitor);
      assert.equal(response.status, status);
      assert.match(response.text, /In the open.*withheld/);
    }
    assert.match(
      (await sendRawRequest(port, "/tower/presence?guest", visitor)).text,
      /^HTTP\/1.1 308.*Location: \/tower\/presence\/\?guest\r/s,
    );
    for (const headers of Array(20).fill([{}, visitor]).flat()) {
      (await openTcpSocket(port, formatRequest("/tower/presence/ws", { ...UPGRADE_HEADERS, ...headers })))
        .resetAndDestroy();
    }
    assert.equal((await sendRawRequest(port, "/tower/presence/health", visitor)).status, 200);
    assert.equal(express.code, undefined);
  },
);

registerTest(
  "the Express recipe forwards no cookie or credential, and does not start without the token",
  async () => {
    const forwarded = [];
    await using upstream = createServer(({ headers }, response) => {
      if (headers["x-visitor"]) forwarded.push(JSON.stringify(headers));
      response.writeHead(404, { Connection: "close" }).end();
    });
    await once(upstream.listen(servicePort, "127.0.0.1"), "listening");
    await using express = await startTower(["node", "server.js"]);
    const headers = { Cookie: "session=v1sitor", Authorization: "Bearer v1sitor", "X-Visitor": "yes" };
    for (const route of ["ws", "snapshot.json"]) {
      await sendRawRequest(port, `/tower/presence/${route}`, headers);
    }
    assert.equal(forwarded.length, 2);
    assert.doesNotMatch(forwarded.join(), /v1sitor/);
    await express.stop();
    const { code, stderr } = await spawnProcess(["node", "server.js"], { cwd: dir }).exited;
    assert.equal(code, 1);
    assert.match(stderr, /set TIMMY_PRESENCE_TOKEN/);
  },
);

registerTest("the Vite recipe proxies the WebSocket", async () => {
  await using _service = await startService(createPresence("In the open"));
  await using _vite = await startTower([
    "node_modules/.bin/vite",
    "--host",
    "127.0.0.1",
    "--port",
    `${port}`,
  ]);
  assert.equal((await sendRawRequest(port, "/tower/presence/ws")).status, 101);
  await using browser = await openBrowser();
  await (await openPage(browser, tower)).waitForFunction("window.lamp?.intensity === 3");
});
