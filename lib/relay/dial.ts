// One connection attempt to one server, and the message for each way in which it or a request can fail.
import { connect as connectTcp } from "node:net";
import { connect, type NatsConnection } from "@nats-io/transport-node";
import { quoteValue } from "../presence/problem.ts";
import { describeOsError } from "../util/os_error.ts";
import { BUCKET, type RelayConfig } from "./config.ts";

export const TIMEOUT_MS = 3000;
const GREETING_TIMEOUT_MS = 1000;
const MAX_GREETING_LENGTH = 64 * 1024;

export const UNREACHABLE = "the broker cannot be reached; check that it is running, and its address";
const CONNECTION_LIMIT = "the broker has reached its connection limit; raise max_connections";
const CLIENT_CERTIFICATE = "the broker requires a client certificate, which is unsupported; turn off verify";
const NO_GREETING = "the broker accepts the connection but sends nothing; " +
  'if it sets handshake_first, change that to a duration such as "50ms"';

const UNKNOWN_ISSUER = /SELF_SIGNED_CERT|UNABLE_TO_(VERIFY|GET_ISSUER)/;

/** Matched against an error's name, code and message, because the NATS packages do not share error classes. */
const ERROR_MESSAGES: [RegExp, string][] = [
  [/^Authorization|^UserAuthentication/, "the broker rejected the credentials; check those in the URL"],
  [/Permissions Violation/i, `the broker denies access to the bucket ${BUCKET}; check the permissions`],
  [/maximum.* connections exceeded/i, CONNECTION_LIMIT],
  [/^Timeout/, "the broker timed out; if it is a cluster, a majority of its nodes must be running"],
  [/^JetStreamNotEnabled|no responders/i, "JetStream is unavailable; start nats-server with -js"],
  [/alert: (BadCertificate|CertificateRequired)/, CLIENT_CERTIFICATE],
  [UNKNOWN_ISSUER, "the broker's certificate is not trusted; DENO_CERT must name it or its CA's certificate"],
  [/CERT_ALTNAME/, "the broker's certificate is not valid for the host name in the URL"],
  [/CERT_|certificate/, "the broker's certificate is invalid; check its dates and this machine's clock"],
  [/'tls'/, "the broker does not offer TLS; configure a certificate on it, or use nats://"],
  [/max_payload/, "the snapshot exceeds the broker's max_payload; set that to 1 MB, its default"],
];

class CaFileError extends Error {}

/** Feed clients receive the result, so it contains no address, path or credentials. */
export function describeNatsError(error: Error & { code?: string | number }): string {
  const { name, code, message } = error;
  if (error instanceof CaFileError) return message;
  const match = ERROR_MESSAGES.find(([pattern]) => pattern.test(`${name} ${code} ${message}`));
  // Only JetStream API errors have a numeric code.
  return match?.[1] ??
    (typeof code === "number" ? `the broker returned ${quoteValue(message)}` : UNREACHABLE);
}

/**
 * Describes a failure of `dialServer`. The NATS client reports most rejections as EPIPE or a timeout, so for those
 * this connects to `server` again, writes nothing, and takes the cause from what the broker sends.
 */
export async function describeDialError(error: Error, server: string): Promise<string> {
  const message = error.name === "TimeoutError" ? UNREACHABLE : describeNatsError(error);
  if (message !== UNREACHABLE) return message;
  const { hostname, port } = new URL(`nats://${server}`);
  let greeting: string | undefined;
  const socket = connectTcp(Number(port), hostname.replace(/[[\]]/g, ""), () => greeting = "");
  const timer = setTimeout(() => socket.destroy(), GREETING_TIMEOUT_MS);
  socket.on("data", (data) => (greeting += String(data)).length > MAX_GREETING_LENGTH && socket.destroy());
  await new Promise((resolve) => socket.on("error", () => {}).on("close", resolve));
  clearTimeout(timer);
  if (greeting?.includes("maximum connections exceeded")) return CONNECTION_LIMIT;
  if (greeting?.includes('"tls_verify":true')) return CLIENT_CERTIFICATE;
  // A socket that ends before the timeout is a proxy without a backend, or a broker that is shutting down.
  return greeting === "" && !socket.readableEnded && !socket.errored ? NO_GREETING : UNREACHABLE;
}

async function readCaFile(path: string): Promise<string> {
  const pem = await Deno.readTextFile(path).catch((error) => {
    throw new CaFileError(`cannot read the file named in DENO_CERT: ${describeOsError(error)}`);
  });
  if (pem.includes("BEGIN CERTIFICATE")) return pem;
  throw new CaFileError("the file named in DENO_CERT contains no PEM certificate");
}

/** Connects to `server` (host:port). A non-empty `tlsName` is the name that its certificate must be valid for. */
export function dialServer(config: RelayConfig, server: string, tlsName: string): Promise<NatsConnection> {
  const tls = { ...(tlsName && { servername: tlsName }), rejectUnauthorized: true };
  const options = {
    servers: server,
    ...config.credentials,
    ...((config.isTls || tlsName) && { tls }),
    name: "timmy-presence",
    timeout: TIMEOUT_MS,
    pingInterval: TIMEOUT_MS,
    reconnect: false,
  };
  return connect(options).catch(async (error) => {
    const caPath = Deno.env.get("DENO_CERT");
    if (!caPath || !UNKNOWN_ISSUER.test(error.code)) throw error;
    // Deno trusts a self-signed CA:TRUE certificate, the default of `openssl req -x509`, only through `ca`.
    // That option replaces the public roots, so the first attempt omits it.
    return connect({ ...options, tls: { ...tls, ca: await readCaFile(caPath) } });
  });
}
