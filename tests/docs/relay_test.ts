// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { createBroker, withBucket } from "../support/broker.ts";
import { createCertificate } from "../support/certificate.ts";
import { extractSnippet } from "../support/docs.ts";
import { createPresence, createTempDirectory } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { spawnProcess } from "../support/process.ts";
import { hasHealthyFocus, startPublisherProcess, startReplicaProcess, waitForLog } from "../support/relay.ts";
import { waitUntil } from "../support/wait.ts";

const test = withPrerequisites("nats-server", "openssl");

test("the documented broker lets a replica watch but not put, and the publisher reverts a reply to the key", async () => {
  using certificate = await createCertificate();
  const { dir, trustOptions } = certificate;
  const config = extractSnippet("relay.md", "authorization", { "/etc/nats": dir, "/var/lib/nats": dir });
  await using broker = await createBroker({ config, env: { HOST_PASSWORD: "h0st", FAR_PASSWORD: "f4r" } })
    .start();
  const server = `localhost:${broker.port}`;
  const tls = { caFile: `${dir}/ca.pem` };
  const runAsPublisher = (action) => withBucket(server, action, { user: "host", pass: "h0st", tls });
  const runAsReplica = (action) => withBucket(server, action, { user: "far", pass: "f4r", tls });
  const replicaUrl = `tls://far:f4r@${server}`;

  await using publisher = await startPublisherProcess(
    `tls://host:h0st@${server}`,
    createPresence("one"),
    trustOptions,
  );
  await using replica = await startReplicaProcess(replicaUrl, [], trustOptions);
  const client = await replica.openFeed();
  await client.waitForSnapshot(hasHealthyFocus("one"));
  publisher.writeFile(createPresence("two"));
  await client.waitForFocus("two");
  await waitUntil(async () =>
    (await runAsPublisher((bucket) => bucket.status())).streamInfo.state.consumer_count
  );
  await assert.rejects(runAsReplica((bucket) => bucket.put("timmy", "forged")), /Permissions Violation/);

  await runAsReplica((_bucket, connection) => {
    const keySubject = "$KV.timmy-presence.timmy";
    const request = JSON.stringify({ last_by_subj: keySubject });
    connection.publish("$JS.API.STREAM.MSG.GET.KV_timmy-presence", request, { reply: keySubject });
    return connection.flush();
  });
  await waitForLog(/restored .* after another client/, publisher);
  await client.waitForSnapshot(hasHealthyFocus("two"));

  await using unauthorizedPublisher = await startPublisherProcess(replicaUrl, undefined, trustOptions);
  await waitForLog(/denies access to the bucket/, unauthorizedPublisher);
});

test("a publisher trusts the documented self-signed certificate", async () => {
  using directory = createTempDirectory();
  const { dir } = directory;
  const script = extractSnippet("relay.md", "openssl req", { "broker.example.com": "localhost" });
  assert.equal((await spawnProcess(["sh", "-ec", script], { cwd: dir }).exited).code, 0);
  const args = ["--tls", "--tlscert", `${dir}/cert.pem`, "--tlskey", `${dir}/key.pem`];
  await using broker = await createBroker({ args }).start();
  const env = { DENO_CERT: `${dir}/cert.pem` };
  await using publisher = await startPublisherProcess(`tls://localhost:${broker.port}`, undefined, { env });
  await waitForLog(/Z published/, publisher);
});
