// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { userInfo } from "node:os";
import { openBrowser, openPage } from "../support/browser.ts";
import { extractSnippet } from "../support/docs.ts";
import { createPresence, createTempDirectory } from "../support/files.ts";
import { findExecutable, withPrerequisites } from "../support/prerequisites.ts";
import { createHomeEnv, findFreePort, installShim, runCli, spawnProcess } from "../support/process.ts";
import { DATA_ROUTES, sendRawRequest, startServiceProcess } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

const NGINX_USER = Deno.uid() === 0 ? "user root;" : "";
const NGINX_TEMPORARY_PATHS = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
  .map((kind) => `${kind}_temp_path ${kind};`).join(" ");

/** For each proxy: its documented and minimal site configurations, and how to run either one. */
const PROXIES = {
  nginx: {
    scheme: "http",
    getDocumentedSite: (_port, upstream) => extractSnippet("deploying.md", "proxy_pass", { 8023: upstream }),
    getMinimalSite: (_port, upstream) => `location / { proxy_pass http://127.0.0.1:${upstream}; }`,
    formatConfig: (site, port, listenOptions) =>
      `${NGINX_USER} daemon off; master_process off; pid pid; error_log stderr notice; events {}
      http { access_log off; ${NGINX_TEMPORARY_PATHS} server { listen 127.0.0.1:${port} ${listenOptions}; ${site} } }`,
    getArgs: (dir) => ["-p", dir, "-e", "stderr", "-c", "config"],
    readyMessage: "using the",
  },
  caddy: {
    scheme: "https",
    getDocumentedSite: (port, upstream) =>
      extractSnippet("deploying.md", "reverse_proxy", { 8023: upstream, "example.com": `localhost:${port}` }),
    getMinimalSite: (port, upstream) => `:${port}\nreverse_proxy 127.0.0.1:${upstream}\n`,
    formatConfig: (site) =>
      `{\nadmin off\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1\n}\n${site}`,
    getArgs: (dir) => ["run", "--adapter", "caddyfile", "--config", `${dir}/config`],
    readyMessage: "serving initial configuration",
  },
};

PROXIES["nginx-1.30"] = PROXIES.nginx;

async function startProxy(name, siteGetter, service, listenOptions = "") {
  const { formatConfig, getArgs, readyMessage, [siteGetter]: getSite } = PROXIES[name];
  await using stack = new AsyncDisposableStack();
  const { dir } = stack.use(createTempDirectory());
  const port = findFreePort();
  Deno.writeTextFileSync(`${dir}/config`, formatConfig(getSite(port, service.port), port, listenOptions));
  const program = stack.use(
    spawnProcess([findExecutable(name), ...getArgs(dir)], {
      env: { XDG_DATA_HOME: dir, XDG_CONFIG_HOME: dir },
    }),
  );
  await waitUntil(() => program.stderr.includes(readyMessage), () => `${name}: ${program.stderr}`);
  return Object.assign(stack.move(), { port });
}

for (const [name, { scheme }] of Object.entries(PROXIES)) {
  withPrerequisites(name, "chromium")(
    `the documented ${name} configuration serves the page under a sub-path, and requires the token`,
    async () => {
      await using service = await startServiceProcess({
        content: createPresence("Private"),
        env: { TIMMY_PRESENCE_TOKEN: "right" },
      });
      await using proxy = await startProxy(name, "getDocumentedSite", service);
      await using browser = await openBrowser();
      const baseUrl = `${scheme}://localhost:${proxy.port}/presence`;
      const openUrl = (url) => openPage(browser, url, { ignoreHTTPSErrors: true });

      // Caddy issues its certificate after it starts to listen.
      const deniedPage = await waitUntil(() => openUrl(baseUrl).catch(() => null));
      await deniedPage.waitForState({ connection: "denied" });
      assert.doesNotMatch(await deniedPage.getText(), /Private/);
      for (const route of DATA_ROUTES) {
        assert.equal(await deniedPage.evaluate(async (route) => (await fetch(route)).status, route), 401);
      }
      for (const [slash, mood] of [["", "tired"], ["/", "excited"]]) {
        const page = await openUrl(`${baseUrl}${slash}?token=right`);
        await page.waitForState({ connection: "live", status: "active" });
        service.writeFile(createPresence("Private", { mood }));
        await page.waitForState({ connection: "live", mood });
        assert.deepEqual(page.errors, []);
      }
    },
  );

  withPrerequisites(name, "curl")(
    `the documented ${name} configuration passes the error for a plain GET /ws over HTTP/2`,
    async () => {
      await using service = await startServiceProcess({ args: ["--public"] });
      await using proxy = await startProxy(name, "getDocumentedSite", service, "http2");
      const url = `${scheme}://localhost:${proxy.port}/presence/ws`;
      const argv = ["curl", "-sSik", "--noproxy", "*", "--http2-prior-knowledge", url];
      const TLS_HANDSHAKE_FAILED = 35;
      const { stdout, stderr } = await waitUntil(async () => {
        const result = await spawnProcess(argv).exited;
        return result.code !== TLS_HANDSHAKE_FAILED && result;
      });
      assert.equal(stderr, "");
      assert.match(stdout, /^HTTP\/2 400.*requires a WebSocket/s);
    },
  );

  withPrerequisites(name)(
    `the data routes require the token behind a minimal ${name} configuration`,
    async () => {
      await using service = await startServiceProcess({ content: createPresence() });
      await using proxy = await startProxy(name, "getMinimalSite", service);
      for (const route of DATA_ROUTES) {
        assert.equal(
          (await sendRawRequest(proxy.port, `/${route}`, { Connection: "Upgrade, close" })).status,
          401,
        );
      }
    },
  );
}

/** Runs a documented script in a shell with `stateHome` as XDG_STATE_HOME. It writes its file to `directory`. */
async function runServiceScript(marker, systemDirectory, directory, stateHome) {
  const replacements = { "sudo ": "", [systemDirectory]: directory, 'OPTIONS=""': 'OPTIONS="--share mood"' };
  const env = { ...await createHomeEnv(directory), PATH: installShim(directory), XDG_STATE_HOME: stateHome };
  const script = extractSnippet("deploying.md", marker, replacements);
  const { stdout } = await spawnProcess(["sh", "-c", script], { env }).exited;
  return { serviceFile: stdout, shellEnv: env };
}

/** Starts `argv` as a service manager would, with no Deno on PATH, and uses the token that the shell's `link` prints. */
async function assertServiceWorks(argv, variables, shellEnv) {
  const env = {
    ...await createHomeEnv(shellEnv.HOME),
    PATH: "/nowhere",
    TIMMY_PRESENCE_PORT: "0",
    ...variables,
  };
  await using service = spawnProcess(argv, { env, clearEnv: true });
  const [, port] = await waitUntil(() => /:(\d+)\/\?token=/.exec(service.stdout), () => service.stderr);
  const { stdout, stderr } = await runCli(["link", "--port", port], { env: shellEnv });
  assert.equal(stderr, "");
  const { origin, search } = new URL(stdout);
  assert.equal((await fetch(`${origin}/snapshot.json${search}`)).status, 200);
  const guestSnapshot = await (await fetch(`${origin}/snapshot.json`)).json();
  assert.deepEqual(guestSnapshot.withheld, ["focus", "threads", "events", "concerns"]);
}

const STATE_HOMES = { "with": (directory) => `${directory}/my state`, "without": () => "" };

for (const [name, getStateHome] of Object.entries(STATE_HOMES)) {
  withPrerequisites("systemd-analyze")(
    `the documented systemd unit is valid, and its service accepts the token of link, ${name} XDG_STATE_HOME`,
    async () => {
      using home = createTempDirectory();
      const { serviceFile, shellEnv } = await runServiceScript(
        "[Service]",
        "/etc/systemd/system",
        home.dir,
        getStateHome(home.dir),
      );
      const unitPath = `${home.dir}/timmy-presence.service`;
      const { code, stderr } = await spawnProcess(["systemd-analyze", "verify", unitPath]).exited;
      assert.equal(code, 0, stderr);
      // An unknown setting gives a warning, but exit code 0.
      assert.doesNotMatch(stderr, /timmy-presence/);
      const [, executable, args] = /^ExecStart="(.*)" (.*)/m.exec(serviceFile);
      const variables = serviceFile.matchAll(/^Environment="(\w+)=(.*)"$/gm).map((match) => match.slice(1));
      await assertServiceWorks([executable, ...args.split(" ")], Object.fromEntries(variables), shellEnv);
    },
  );

  withPrerequisites("python3")(
    `the documented launchd plist is valid, and its service accepts the token of link, ${name} XDG_STATE_HOME`,
    async () => {
      using home = createTempDirectory();
      const stateHome = getStateHome(home.dir);
      const { shellEnv } = await runServiceScript("<plist", "/Library/LaunchDaemons", home.dir, stateHome);
      const plistToJson =
        "import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], 'rb'))))";
      const plistPath = `${home.dir}/timmy-presence.plist`;
      const plist = JSON.parse((await spawnProcess(["python3", "-c", plistToJson, plistPath]).exited).stdout);
      assert.equal(plist.KeepAlive, true);
      assert.equal(plist.UserName, userInfo().username);
      await assertServiceWorks(plist.ProgramArguments, plist.EnvironmentVariables, shellEnv);
      assert.deepEqual(plist.EnvironmentVariables, { HOME: home.dir, XDG_STATE_HOME: stateHome });
    },
  );
}
