// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { createBroker } from "../support/broker.ts";
import { CERTIFICATE_REQUEST, createCertificate, runOpenssl } from "../support/certificate.ts";
import { createTempDirectory } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { getSourceArgv } from "../support/process.ts";
import {
  hasHealthyFocus,
  isSourceLost,
  startPublisherProcess,
  startReplicaProcess,
  waitForLog,
} from "../support/relay.ts";

const test = withPrerequisites("nats-server", "openssl");

const SELF_SIGNED_REQUEST = `${CERTIFICATE_REQUEST} -subj /CN=localhost -addext subjectAltName=DNS:localhost`;

const createTrustOptions = (path) => ({ env: { DENO_CERT: path } });

async function waitForReplicaSnapshot(url, options, isExpected) {
  await using replica = await startReplicaProcess(url, [], options);
  return await (await replica.openFeed()).waitForSnapshot(isExpected);
}

/** Starts a broker whose self-signed certificate is `dir`/cert.pem, after running `opensslCommands` in `dir`. */
async function startSelfSignedBroker(...opensslCommands) {
  await using stack = new AsyncDisposableStack();
  const { dir } = stack.use(createTempDirectory());
  for (const command of [`${SELF_SIGNED_REQUEST} -keyout key.pem -out cert.pem`, ...opensslCommands]) {
    await runOpenssl(dir, command);
  }
  const args = ["--tls", "--tlscert", `${dir}/cert.pem`, "--tlskey", `${dir}/key.pem`];
  const { port } = await stack.use(createBroker({ args })).start();
  const trustOptions = createTrustOptions(`${dir}/cert.pem`);
  return Object.assign(stack.move(), { dir, port, url: `tls://localhost:${port}`, trustOptions });
}

test("tls:// requires TLS, a trusted issuer and a matching host name", async () => {
  using certificate = await createCertificate();
  const { brokerArgs, trustOptions } = certificate;
  await using broker = await createBroker({ args: brokerArgs }).start();
  await using plaintextBroker = await createBroker().start();
  const url = `tls://localhost:${broker.port}`;
  await using _publisher = await startPublisherProcess(url, undefined, trustOptions);
  const cases = [
    [url, trustOptions, hasHealthyFocus("first")],
    [url, {}, isSourceLost(/certificate is not trusted/)],
    [`tls://127.0.0.1:${broker.port}`, trustOptions, isSourceLost(/not valid for the host name/)],
    [`tls://localhost:${plaintextBroker.port}`, trustOptions, isSourceLost(/does not offer TLS/)],
  ];
  for (const testCase of cases) await waitForReplicaSnapshot(...testCase);
});

test("the connection trusts a self-signed certificate in DENO_CERT, with tls:// and with nats://", async () => {
  await using broker = await startSelfSignedBroker();
  await using _publisher = await startPublisherProcess(broker.url, undefined, broker.trustOptions);
  await waitForReplicaSnapshot(
    `nats://localhost:${broker.port}`,
    broker.trustOptions,
    hasHealthyFocus("first"),
  );
});

test("the connection rejects a self-signed certificate for another host name", async () => {
  await using broker = await startSelfSignedBroker();
  const url = `tls://127.0.0.1:${broker.port}`;
  await waitForReplicaSnapshot(url, broker.trustOptions, isSourceLost(/not valid for the host name/));
});

test("the connection rejects a self-signed certificate with the trusted subject but another key", async () => {
  await using broker = await startSelfSignedBroker(`${SELF_SIGNED_REQUEST} -keyout other.key -out other.pem`);
  const options = createTrustOptions(`${broker.dir}/other.pem`);
  await waitForReplicaSnapshot(broker.url, options, isSourceLost(/certificate is not trusted/));
});

test("the connection rejects an expired self-signed certificate", async () => {
  await using broker = await startSelfSignedBroker(
    "x509 -in cert.pem -signkey key.pem -days -1 -out cert.pem",
  );
  await waitForReplicaSnapshot(broker.url, broker.trustOptions, isSourceLost(/check its dates/));
});

const INVALID_CA_FILES = [
  ["missing.pem", /cannot read the file named in DENO_CERT: no such file or directory$/],
  [".", /cannot read the file named in DENO_CERT: is a directory$/],
  ["key.pem", /DENO_CERT contains no PEM certificate$/],
];

for (const [name, expectedMessage] of INVALID_CA_FILES) {
  test(`the connection names the cause, and not the path, when DENO_CERT is "${name}"`, async () => {
    await using broker = await startSelfSignedBroker();
    const options = createTrustOptions(`${broker.dir}/${name}`);
    const snapshot = await waitForReplicaSnapshot(broker.url, options, isSourceLost(expectedMessage));
    assert.ok(!JSON.stringify(snapshot).includes(broker.dir));
  });
}

test("the connection keeps Deno's other trusted roots when DENO_CERT is set", async () => {
  using certificate = await createCertificate();
  using unrelated = await createCertificate();
  await using broker = await createBroker({ args: certificate.brokerArgs }).start();
  // The system store stands in for the public roots. The installed command ignores DENO_TLS_CA_STORE.
  const env = {
    DENO_CERT: `${unrelated.dir}/ca.pem`,
    DENO_TLS_CA_STORE: "system",
    SSL_CERT_FILE: `${certificate.dir}/ca.pem`,
  };
  const options = { env, product: getSourceArgv() };
  await waitForReplicaSnapshot(
    `tls://localhost:${broker.port}`,
    options,
    isSourceLost(/nothing is published/),
  );
});

test("the connection names verify when a broker restarts and requires a client certificate", async () => {
  using certificate = await createCertificate();
  const { dir, brokerArgs, trustOptions } = certificate;
  await using broker = await createBroker({ args: brokerArgs }).start();
  const url = `tls://localhost:${broker.port}`;
  await using publisher = await startPublisherProcess(url, undefined, trustOptions);
  await waitForLog(/Z published/, publisher);
  await broker.stop();
  await broker.start("--tlsverify", "--tlscacert", `${dir}/ca.pem`);
  await waitForLog(/requires a client certificate/, publisher);
  await waitForReplicaSnapshot(url, trustOptions, isSourceLost(/turn off verify/));
  assert.equal(publisher.code, undefined, publisher.stderr);
});

test("the connection names max_connections over TLS", async () => {
  using certificate = await createCertificate();
  const { brokerArgs, trustOptions } = certificate;
  await using broker = await createBroker({ args: brokerArgs, config: "max_connections: 1" }).start();
  const url = `tls://localhost:${broker.port}`;
  await using publisher = await startPublisherProcess(url, undefined, trustOptions);
  await waitForLog(/JetStream is unavailable/, publisher);
  await waitForReplicaSnapshot(url, trustOptions, isSourceLost(/raise max_connections/));
});
