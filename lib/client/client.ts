// The client of a timmy-presence service, for browsers and Node. It is published as one module with no imports.
import type { Heartbeat, Snapshot } from "../presence/types.ts";

export type * from "../presence/types.ts";

/**
 * - `live`: the WebSocket is open.
 * - `polling`: there is no WebSocket, and HTTP requests succeed.
 * - `denied`: the service responded with 401, because the token is missing or wrong.
 * - `lost`: the service is unreachable or has stopped sending.
 */
export type Connection = "live" | "polling" | "denied" | "lost";

export interface View {
  /** Null until one arrives, and while `denied`. While `lost`, it is the last one, with the status `unknown`. */
  snapshot: Snapshot | null;
  connection: Connection;
}

export interface ConnectOptions {
  /** Defaults to the `token` query parameter of `baseUrl`. */
  token?: string | null | undefined;
  /** Closes the connection when it aborts. */
  signal?: AbortSignal | undefined;
  /** The class from the `ws` package, for a Node version without a global `WebSocket`. */
  WebSocket?: (new (url: string) => { close(): void }) | undefined;
}

type Message = Snapshot | Heartbeat;

const HEARTBEAT_TIMEOUT_MS = 35_000;
const RESPONSE_TIMEOUT_MS = 8000;
const POLL_INTERVAL_MS = 2000;
const MAX_BACKOFF_MS = 5000;
/** The delay from opening a socket to the first poll, and from a socket's close to `lost`. */
const FALLBACK_DELAY_MS = 1000;
/** How long after `away_at` the `away` snapshot may arrive. */
const AWAY_GRACE_MS = 3000;
/** Deadlines are checked on a short interval, because timers do not count a system suspend. */
const CHECK_INTERVAL_MS = 500;

function getBackoffMs(failureCount: number): number {
  return Math.min(MAX_BACKOFF_MS, 500 * 2 ** failureCount) * (0.5 + Math.random() / 2);
}

/** Returns null for any other text, such as a captive portal's page or a message type of a later version. */
function parseMessage(text: string): Message | null {
  try {
    const message = JSON.parse(text);
    return ["snapshot", "heartbeat"].includes(message.type) && Date.parse(message.now) ? message : null;
  } catch {
    return null;
  }
}

function getRouteUrl(baseUrl: string | URL, route: string, scheme: string, token?: string | null): string {
  const url = new URL(baseUrl, globalThis.location?.href);
  token ??= url.searchParams.get("token");
  url.protocol = url.protocol.replace(/^(http|ws)/, scheme);
  url.pathname = url.pathname.replace(/\/?$/, `/${route}`);
  url.search = token ? `token=${encodeURIComponent(token)}` : "";
  url.hash = "";
  return url.href;
}

/** Holds at most one pending callback. */
class Timer {
  #id?: ReturnType<typeof setTimeout>;

  start(delayMs: number, callback: () => void): void {
    this.stop();
    this.#id = setTimeout(callback, delayMs);
  }

  stop(): void {
    clearTimeout(this.#id);
  }
}

/** Extrapolates the service's clock from the `now` of its last message. */
class ServiceClock {
  #lastSync = { serviceMs: Date.now(), wallMs: Date.now(), monotonicMs: performance.now() };

  setTime(timestamp: string): void {
    this.#lastSync = { serviceMs: Date.parse(timestamp), wallMs: Date.now(), monotonicMs: performance.now() };
  }

  /** The monotonic clock may skip a system suspend and the wall clock may be set back, so this takes the larger. */
  getIdleMs(): number {
    return Math.max(Date.now() - this.#lastSync.wallMs, performance.now() - this.#lastSync.monotonicMs);
  }

  getNowMs(): number {
    return this.#lastSync.serviceMs + this.getIdleMs();
  }
}

interface SocketOptions {
  createSocket(): WebSocket;
  onMessage(message: Message): void;
  onDisconnect(wasLive: boolean): void;
}

/** A WebSocket that reconnects with exponential backoff until it is stopped. */
class ReconnectingSocket {
  /** True once the current socket has delivered a message. */
  isLive = false;
  #failureCount = 0;
  #timer = new Timer();
  #socket?: WebSocket;
  #options: SocketOptions;

  constructor(options: SocketOptions) {
    this.#options = options;
  }

  restart(): void {
    this.#failureCount = 0;
    this.#openSocket();
  }

  skipBackoff(): void {
    if (!this.#socket) this.#openSocket();
  }

  /** Closes the current socket, and opens another after the backoff. */
  scheduleReconnect(): void {
    const wasLive = this.isLive;
    this.stop();
    this.#timer.start(getBackoffMs(this.#failureCount++), () => this.#openSocket());
    this.#options.onDisconnect(wasLive);
  }

  stop(): void {
    const socket = this.#socket;
    this.#timer.stop();
    this.#socket = undefined;
    this.isLive = false;
    if (!socket) return;
    socket.onmessage = socket.onclose = null;
    socket.close();
  }

  #openSocket(): void {
    this.stop();
    this.#timer.start(RESPONSE_TIMEOUT_MS, () => this.scheduleReconnect());
    try {
      this.#socket = this.#options.createSocket();
    } catch {
      return this.scheduleReconnect();
    }
    // In Node, an `error` event with no listener ends the process. A `close` event always follows it.
    this.#socket.onerror = () => {};
    this.#socket.onclose = () => this.scheduleReconnect();
    this.#socket.onmessage = ({ data }) => {
      const message = parseMessage(data);
      if (!message) return;
      this.#timer.stop();
      this.#failureCount = 0;
      this.isLive = true;
      this.#options.onMessage(message);
    };
  }
}

interface PollerOptions {
  url: string;
  onRecovery(): void;
  onResult(connection: Connection, message?: Message): void;
}

/** Requests the snapshot on an interval, as the fallback for the WebSocket. */
class Poller {
  #failureCount = 0;
  #timer = new Timer();
  #pendingRequest?: AbortController;
  #options: PollerOptions;

  constructor(options: PollerOptions) {
    this.#options = options;
  }

  restart(delayMs: number): void {
    this.stop();
    this.#timer.start(delayMs, () => this.fetchSnapshot());
  }

  stop(): void {
    this.#timer.stop();
    this.#pendingRequest?.abort();
    this.#pendingRequest = undefined;
    this.#failureCount = 0;
  }

  /** Sends a request unless one is pending, and schedules the next. */
  async fetchSnapshot(): Promise<void> {
    if (this.#pendingRequest) return;
    const request = this.#pendingRequest = new AbortController();
    this.#timer.start(RESPONSE_TIMEOUT_MS, () => request.abort());
    let isDenied = false;
    let message: Message | null = null;
    try {
      const response = await fetch(this.#options.url, { cache: "no-store", signal: request.signal });
      // Any other 401 or 403 comes from a proxy, and does not mean that the token is invalid.
      isDenied = response.status === 401 && response.headers.get("WWW-Authenticate") === "Bearer";
      const body = await response.text();
      if (response.status === 200) message = parseMessage(body);
    } catch { /* A network error or a timeout is reported below as `lost`. */ }
    if (this.#pendingRequest !== request) return;
    this.#pendingRequest = undefined;

    const delayMs = message ? POLL_INTERVAL_MS : getBackoffMs(this.#failureCount++);
    this.#timer.start(delayMs, () => this.fetchSnapshot());
    if (!message) return this.#options.onResult(isDenied ? "denied" : "lost");
    if (this.#failureCount > 0) this.#options.onRecovery();
    this.#failureCount = 0;
    this.#options.onResult("polling", message);
  }
}

/** Returns the view that follows `previous`. Without a connection to the service, the status is never home or away. */
function getNextView(previous: View | undefined, connection: Connection, message?: Message): View {
  const snapshot = message?.type === "snapshot" ? message : previous?.snapshot;
  if (!snapshot || connection === "denied") return { snapshot: null, connection };
  return { snapshot: connection === "lost" ? { ...snapshot, status: "unknown" } : snapshot, connection };
}

/** Returns true if the status is still home although the `away` snapshot should have arrived by `nowMs`. */
function isAwayOverdue(view: View | undefined, nowMs: number): boolean {
  const { status, away_at } = view?.snapshot ?? {};
  if (!away_at || status === "away" || status === "unknown") return false;
  return nowMs >= Date.parse(away_at) + AWAY_GRACE_MS;
}

/**
 * Subscribes to the service at `baseUrl`, and calls `onChange` whenever the snapshot or the connection changes. It
 * reconnects until `options.signal` aborts. The result's `now` returns the service's time in Unix milliseconds.
 */
export function connect(
  baseUrl: string | URL,
  onChange: (view: View) => void,
  options: ConnectOptions = {},
): { now(): number } {
  const { token, signal, WebSocket = globalThis.WebSocket } = options;
  const socketUrl = getRouteUrl(baseUrl, "ws", "ws", token);
  const clock = new ServiceClock();
  const checkTimer = new Timer();
  const lostTimer = new Timer();
  let view: View | undefined;
  let viewKey = "";

  const poller = new Poller({
    url: getRouteUrl(baseUrl, "snapshot.json", "http", token),
    onRecovery: () => socket.skipBackoff(),
    onResult: updateView,
  });

  const socket = new ReconnectingSocket({
    createSocket: () => new WebSocket(socketUrl) as WebSocket,
    onMessage(message) {
      // The response to a pending poll could be older than `message`.
      poller.stop();
      updateView("live", message);
    },
    onDisconnect(wasLive) {
      if (wasLive) lostTimer.start(FALLBACK_DELAY_MS, () => updateView("lost"));
      // Browsers do not expose why a WebSocket failed. A poll distinguishes `denied`, `polling` and `lost`.
      if (wasLive || !view) poller.fetchSnapshot();
    },
  });

  /** Calls `onChange`, unless the new view differs from the last one only in `now`. */
  function updateView(connection: Connection, message?: Message): void {
    lostTimer.stop();
    if (message) clock.setTime(message.now);
    view = getNextView(view, connection, message);
    const key = connection + JSON.stringify({ ...view.snapshot, now: 0 });
    if (key === viewKey) return;
    viewKey = key;
    try {
      const now = new Date(clock.getNowMs()).toISOString();
      onChange({ snapshot: view.snapshot && { ...view.snapshot, now }, connection });
    } catch (error) {
      console.error(error);
    }
  }

  function checkDeadlines(): void {
    checkTimer.start(CHECK_INTERVAL_MS, checkDeadlines);
    const isTimedOut = socket.isLive && clock.getIdleMs() >= HEARTBEAT_TIMEOUT_MS;
    if (!isTimedOut && !isAwayOverdue(view, clock.getNowMs())) return;
    if (socket.isLive) socket.scheduleReconnect();
    updateView("lost");
  }

  function restartTransports(): void {
    if (socket.isLive || view?.connection === "polling") {
      lostTimer.start(2 * FALLBACK_DELAY_MS, () => updateView("lost"));
    }
    poller.restart(view ? 0 : FALLBACK_DELAY_MS);
    socket.restart();
  }

  function handleVisibilityChange(): void {
    if (document.hidden) return;
    if (!socket.isLive) restartTransports();
    checkDeadlines();
  }

  if (!signal?.aborted) {
    for (const part of [socket, poller, checkTimer, lostTimer]) {
      signal?.addEventListener("abort", () => part.stop());
    }
    // After a network change, a socket can be half-open.
    for (const type of ["online", "offline"]) {
      globalThis.addEventListener?.(type, restartTransports, { signal });
    }
    globalThis.document?.addEventListener("visibilitychange", handleVisibilityChange, { signal });
    checkDeadlines();
    restartTransports();
  }
  return { now: () => clock.getNowMs() };
}
