import { listMembers } from "./schema.ts";
import { formatTimestamp, getSignOffMs } from "./timestamp.ts";
import type { Part, Presence, ProblemCode, Snapshot } from "./types.ts";

export const SHAREABLE_PARTS: Part[] = listMembers<Part>({
  focus: true,
  mood: true,
  threads: true,
  events: true,
  concerns: true,
});

/** Guests get these messages, because a problem's own message may quote the file. */
const GUEST_MESSAGES = new Map<string, string>(Object.entries(
  {
    invalid: "the presence file has an invalid value",
    future_liveness: "the last update is dated in the future",
    past_liveness: "the last update is dated in the past",
    not_json: "the presence file is not JSON",
    too_large: "the presence file is too large",
    unreadable: "the presence file cannot be read",
    unknown_version: "the presence file has an unsupported version",
    missing: "there is no presence file",
    source_lost: "this server cannot reach Timmy's machine",
  } satisfies Record<ProblemCode, string>,
));

/** Copies the allowed fields, and never deletes from a copy, so that a new field is private by default. */
function redactPresence(presence: Presence, shared: Part[]): Presence {
  const { version, liveness, current_focus, mood, active_threads, recent_events, concerns } = presence;
  const leftAtMs = getSignOffMs(presence);
  const keepIfShared = <T>(part: Part, value: T): T | undefined => shared.includes(part) ? value : undefined;
  return {
    version,
    liveness,
    left_at: leftAtMs === null ? undefined : formatTimestamp(leftAtMs),
    // A blank focus means idle, so a withheld one needs a placeholder.
    current_focus: keepIfShared("focus", current_focus) ?? (current_focus.trim() && "Working"),
    mood: keepIfShared("mood", mood),
    active_threads: keepIfShared("threads", active_threads)?.map(({ type, ref, status }) => ({
      type,
      ref,
      status,
    })),
    recent_events: keepIfShared("events", recent_events)?.map(({ timestamp, event }) => ({
      timestamp,
      event,
    })),
    concerns: keepIfShared("concerns", concerns),
  };
}

/** Returns the snapshot for a guest, who may see only the `shared` parts. */
export function redactSnapshot(snapshot: Snapshot, shared: Part[]): Snapshot {
  const { type, now, status, away_at, presence, problems } = snapshot;
  return {
    type,
    now,
    status,
    away_at,
    presence: presence && redactPresence(presence, shared),
    raw: null,
    problems: problems.map(({ code }) => ({
      code,
      path: "",
      message: GUEST_MESSAGES.get(code) ?? "unknown problem",
    })),
    withheld: SHAREABLE_PARTS.filter((part) => !shared.includes(part)),
  } as Snapshot;
}
