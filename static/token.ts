// Connects with the token from the URL or from `localStorage`, and stores a token that the service accepts.
import { connect, type View } from "../lib/client/client.ts";
import type { Access } from "../lib/client/labels.ts";

const BASE_URL = new URL(".", location.href);
/** One origin can have services under several paths. */
const STORAGE_KEY = `timmy-presence token ${BASE_URL.pathname}`;

/** A connection with one token, or with none. */
interface Session {
  controller: AbortController;
  now(): number;
  view?: View;
  isAccepted?: boolean;
}

/** Returns null if the browser blocks `localStorage`. */
function accessStorage<Result>(callback: (storage: Storage) => Result): Result | null {
  try {
    return callback(localStorage);
  } catch {
    return null;
  }
}

const getStoredToken = (): string | null => accessStorage((storage) => storage.getItem(STORAGE_KEY));

/** A token in the address bar could be shared by mistake. */
function removeUrlToken(): void {
  const url = new URL(location.href);
  url.search = url.search.slice(1).split("&").filter((pair) => !new URLSearchParams(pair).has("token")).join(
    "&",
  );
  history.replaceState(null, "", url);
}

/** Calls `onEnforced` if the service restricts a client with no token. `demo` and `--public` accept any token. */
function probeAuthentication(onEnforced: () => void): AbortController {
  const controller = new AbortController();
  connect(BASE_URL, ({ snapshot, connection }) => {
    if (connection === "lost") return;
    controller.abort();
    if (connection === "denied" || snapshot?.withheld) onEnforced();
  }, { signal: controller.signal });
  return controller;
}

function startSession(token: string, onChange: () => void): Session {
  const controller = new AbortController();
  let probe: AbortController | undefined;
  controller.signal.onabort = () => probe?.abort();

  function acceptToken(): void {
    session.isAccepted = true;
    accessStorage((storage) => {
      storage.setItem(STORAGE_KEY, token);
      removeUrlToken();
    });
    onChange();
  }

  const { now } = connect(BASE_URL, (view) => {
    const { snapshot, connection } = view;
    // After a reconnect, a different service may be listening on the port.
    if (token && connection !== session.view?.connection) {
      session.isAccepted = false;
      probe?.abort();
      if (snapshot && !snapshot.withheld && connection !== "lost") probe = probeAuthentication(acceptToken);
    }
    session.view = view;
    onChange();
  }, { token, signal: controller.signal });
  const session: Session = { controller, now };
  return session;
}

/**
 * Shows the first session that is not denied: the URL's token, then the stored token, then none. A denied session keeps
 * retrying, so it takes over again when the service accepts its token.
 */
export function connectPage(onChange: (view: View, getNowMs: () => number, access: Access) => void): void {
  const sessions = new Map<string, Session>();
  const isGuestUrl = new URLSearchParams(location.search).has("guest");

  function selectSession(): void {
    const urlToken = new URLSearchParams(location.search).get("token");
    const tokens = isGuestUrl ? [] : [urlToken, getStoredToken()].filter((token): token is string => !!token);
    const activeToken = tokens.find((token) => sessions.get(token)?.view?.connection !== "denied") ?? "";
    for (const [token, { controller }] of sessions) {
      if (token === activeToken || tokens.includes(token)) continue;
      controller.abort();
      sessions.delete(token);
    }
    if (!sessions.has(activeToken)) sessions.set(activeToken, startSession(activeToken, selectSession));

    const { view, now, isAccepted } = sessions.get(activeToken)!;
    const isRejected = tokens.length > 0 && !activeToken;
    const isPreview = isGuestUrl && Boolean(getStoredToken());
    if (view) onChange(view, now, { isAccepted, isRejected, isPreview, pageUrl: BASE_URL.href });
  }

  if (isGuestUrl) removeUrlToken();
  addEventListener("storage", selectSession);
  selectSession();
}
