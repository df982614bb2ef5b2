// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { createTempDirectory } from "./files.ts";
import { spawnProcess } from "./process.ts";

/** Runs openssl in `directory`. `command` is split at spaces. */
export async function runOpenssl(directory, command) {
  const { code, stderr } = await spawnProcess(["openssl", ...command.split(" ")], { cwd: directory }).exited;
  assert.equal(code, 0, stderr);
}

export const CERTIFICATE_REQUEST = "req -x509 -newkey rsa:2048 -nodes -days 1";

/**
 * Creates a temporary directory with cert.pem and key.pem for localhost, signed by ca.pem. A service that is started
 * with `trustOptions` trusts ca.pem. Use it with `using`.
 */
export async function createCertificate() {
  const directory = createTempDirectory();
  const { dir } = directory;
  await runOpenssl(dir, `${CERTIFICATE_REQUEST} -keyout ca.key -out ca.pem -subj /CN=test`);
  await runOpenssl(
    dir,
    `${CERTIFICATE_REQUEST} -keyout key.pem -out cert.pem -subj /CN=localhost -CA ca.pem -CAkey ca.key ` +
      "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
  );
  return {
    ...directory,
    brokerArgs: ["--tls", "--tlscert", `${dir}/cert.pem`, "--tlskey", `${dir}/key.pem`],
    trustOptions: { env: { DENO_CERT: `${dir}/ca.pem` } },
  };
}
