import { tryOrUndefined } from "../util/os_error.ts";

export const BUCKET = "timmy-presence";

export interface RelayConfig {
  /** The broker addresses, each as host:port. */
  servers: string[];
  key: string;
  isTls: boolean;
  credentials: { user?: string; pass?: string; token?: string };
}

const KEY_PATTERN = /^[-/=\w]+(?:\.[-/=\w]+)*$/;
const MALFORMED_URL = "expected nats://HOST:PORT or tls://HOST:PORT, separated by commas; " +
  "percent-encode / ? # and % in a password as %2F %3F %23 and %25";

/** Throws if `text` is malformed. An unescaped password can move part of itself into any URL component. */
function parseServerUrl(text: string) {
  const { protocol, username, password, hostname, port, pathname, search, hash } = new URL(text);
  const isValid = /^(nats|tls):$/.test(protocol) && /^([\w.-]+|\[.*\])$/.test(hostname);
  if (!isValid || search || hash || pathname.includes("@")) throw new TypeError(MALFORMED_URL);
  const [user, pass] = [username, password].map(decodeURIComponent);
  return {
    server: `${hostname}:${port || 4222}`,
    key: pathname.replace(/^\/|\/$/g, ""),
    isTls: protocol === "tls:",
    credentials: user && (pass ? { user, pass } : { token: user }),
  };
}

/** Parses comma-separated NATS URLs. A `reason` never quotes `text`, which may contain a password. */
export function parseRelayUrls(text: string): RelayConfig | { reason: string } {
  // A comma that is not followed by a scheme is part of a password.
  const urls = tryOrUndefined(() => text.split(/,(?=\s*\w+:\/\/)/).map(parseServerUrl));
  if (!urls) return { reason: MALFORMED_URL };
  const keys = urls.flatMap(({ key }) => key || []);
  const credentials = urls.flatMap(({ credentials }) => credentials || []);
  if (!keys.every((key) => KEY_PATTERN.test(key))) {
    return { reason: "the URL path is not a valid key; expected letters, digits and - _ = . /" };
  }
  if (new Set(keys).size > 1) return { reason: "the URLs contain different keys; expected one" };
  if (new Set(credentials.map((entry) => JSON.stringify(entry))).size > 1) {
    return { reason: "the URLs contain different credentials; expected one set, which applies to every URL" };
  }
  return {
    servers: [...new Set(urls.map(({ server }) => server))],
    key: keys[0] ?? "timmy",
    isTls: urls.some(({ isTls }) => isTls),
    credentials: credentials[0] ?? {},
  };
}

/** Formats the servers and the key as URLs without credentials, for the log. */
export function formatRelayUrl({ servers, key, isTls }: RelayConfig): string {
  return `${servers.map((server) => `${isTls ? "tls" : "nats"}://${server}`).join(",")}/${key}`;
}
