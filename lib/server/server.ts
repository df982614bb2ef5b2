// Routes each request, and keeps one feed for the owner and a redacted one for guests.
import { redactSnapshot } from "../presence/redact.ts";
import type { SnapshotSource } from "../presence/snapshot.ts";
import { PROGRAM_VERSION } from "../util/runtime.ts";
import { ASSETS } from "./assets.ts";
import { type AuthPolicy, createAuthorizer } from "./auth.ts";
import { EncodedSnapshot, Feed } from "./feed.ts";
import { type ListenOptions, type Router, serveHttp } from "./http.ts";
import { createEmptyResponse, createResponse, createTextResponse } from "./response.ts";

export interface ServerOptions extends ListenOptions {
  policy: AuthPolicy;
  maxClients: number;
  /** Is refreshed before each response, and supplies the clock for every `now` that is sent. */
  source: SnapshotSource;
}

export interface Server {
  port: number;
  /** Makes `snapshot` the current one, and resolves when the fan-out has finished. */
  publishSnapshot(snapshot: EncodedSnapshot): Promise<unknown>;
  stopped: Promise<unknown>;
}

const METHODS = "GET, HEAD, OPTIONS";
const DATA_PATHS = new Set(["/snapshot.json", "/presence.json", "/ws"]);
/** The client compares `WWW-Authenticate` to distinguish this service's 401 from a proxy's. */
const DENIAL_HEADERS = { "WWW-Authenticate": "Bearer", "Access-Control-Expose-Headers": "WWW-Authenticate" };

const HEALTH = createTextResponse(200, "ok", { "X-Timmy-Presence-Version": PROGRAM_VERSION });
const PREFLIGHT = createEmptyResponse(204, {
  "Access-Control-Allow-Methods": METHODS,
  "Access-Control-Allow-Headers": "Authorization, *",
  "Access-Control-Max-Age": "7200",
});
const NOT_FOUND = createTextResponse(404, "There is no such route.");
const NO_PRESENCE = createTextResponse(404, "There is no presence; snapshot.json has the reason.");
const METHOD_NOT_ALLOWED = createTextResponse(405, "Every route is read-only.", { Allow: METHODS });
/** Not 426, which requires an `Upgrade` header. nginx forwards that over HTTP/2, where it is a protocol error. */
const UPGRADE_REQUIRED = createTextResponse(400, "This route requires a WebSocket.");

/** A request target may be an absolute URL. */
function getPath(target = ""): string {
  return target.startsWith("/") ? target.split("?", 1)[0] : URL.parse(target)?.pathname ?? "";
}

function createRouter(feeds: { owner: Feed; guest: Feed }, options: ServerOptions): Router {
  const authorizeRequest = createAuthorizer(options.policy);
  const limitMessage = `The feed has reached its limit of ${options.maxClients} clients (--max-viewers).`;
  const atCapacity = createTextResponse(503, limitMessage, { "Retry-After": "5" });
  return (request) => {
    options.source.refresh();
    if (request.method === "OPTIONS") return PREFLIGHT;
    if (request.method !== "GET" && request.method !== "HEAD") return METHOD_NOT_ALLOWED;
    const path = getPath(request.url);
    if (path === "/health") return HEALTH;
    if (!DATA_PATHS.has(path)) return ASSETS.get(path)?.(request.headers) ?? NOT_FOUND;

    const role = authorizeRequest(request);
    if (typeof role !== "string") return createTextResponse(401, role.denial, DENIAL_HEADERS);
    const feed = feeds[role];
    if (path === "/ws") {
      const clientCount = feeds.owner.clients.size + feeds.guest.clients.size;
      return clientCount >= options.maxClients ? atCapacity : { ...UPGRADE_REQUIRED, feed };
    }
    const { current } = feed;
    const json = path === "/snapshot.json" ? current.getBytesAt(feed.getNowMs()) : current.getPresenceBytes();
    return json ? createResponse(200, "application/json", json) : NO_PRESENCE;
  };
}

/** Serves `initial` and each published snapshot until `signal` aborts. Rejects if it cannot listen. */
export async function startServer(
  initial: EncodedSnapshot,
  options: ServerOptions,
  signal: AbortSignal,
): Promise<Server> {
  const sharedParts = options.policy.kind === "token" ? options.policy.sharedParts : undefined;
  const getNowMs = (): number => options.source.getNowMs();
  const encodeForGuests = ({ snapshot }: EncodedSnapshot): EncodedSnapshot =>
    new EncodedSnapshot(redactSnapshot(snapshot, sharedParts ?? []));
  const owner = new Feed(initial, getNowMs, signal);
  const guest = new Feed(encodeForGuests(initial), getNowMs, signal);
  return {
    port: await serveHttp(createRouter({ owner, guest }, options), options, signal),
    publishSnapshot: (next) =>
      Promise.all([
        owner.broadcastSnapshot(next),
        sharedParts && guest.broadcastSnapshot(encodeForGuests(next)),
      ]),
    stopped: Promise.all([owner.stopped, guest.stopped]),
  };
}
