// The public types of the feed. The package's declarations include this file, so it has no values.

export type Mood = "focused" | "exploring" | "uncertain" | "excited" | "tired" | "idle";

export interface Thread {
  type: "pr_review" | "issue" | "conversation" | "research" | "thinking";
  ref: string;
  status: "active" | "idle" | "blocked" | "completed";
}

export interface RecentEvent {
  timestamp: string;
  event: string;
}

/** A document that conforms to the schema. Unknown fields are passed through, but are not typed. */
export interface Presence {
  version: 1;
  liveness: string;
  /** Blank when Timmy is idle. */
  current_focus: string;
  active_threads?: Thread[];
  recent_events?: RecentEvent[];
  concerns?: string[];
  mood?: Mood;
  /** The time of the sign-off. The schema does not validate it, so use the snapshot's `status` instead. */
  left_at?: unknown;
}

export type ProblemCode =
  | "invalid"
  | "future_liveness"
  | "past_liveness"
  | "not_json"
  | "too_large"
  | "unreadable"
  | "unknown_version"
  | "missing"
  | "source_lost";

export interface Problem {
  code: ProblemCode;
  /** A JSON pointer into the presence file; "" is the whole document. */
  path: string;
  message: string;
  /** A shell command that fixes the problem when it is run on Timmy's machine. */
  command?: string;
}

/** `active` and `idle` mean "home", `away` means "not home", and `unknown` means that it cannot be determined. */
export type Status = "active" | "idle" | "away" | "unknown";

/** A part of the presence that the owner may share with guests. */
export type Part = "focus" | "mood" | "threads" | "events" | "concerns";

interface SnapshotFields {
  type: "snapshot";
  /** The current time on the service's clock. */
  now: string;
  status: Status;
  /** The time at which `status` becomes `away` if there is no further write. */
  away_at: string | null;
  presence: Presence | null;
  /** The unvalidated document, if its `version` is not supported. */
  raw: Record<string, unknown> | null;
  problems: Problem[];
  /** The parts that are not shared. It is present only in the guest view. */
  withheld?: Part[];
}

/** A check of `status` for `active` or `idle` narrows `presence` and `away_at` to non-null. */
export type Snapshot =
  & SnapshotFields
  & ({ status: "active" | "idle"; presence: Presence; away_at: string } | { status: "away" | "unknown" });

export interface Heartbeat {
  type: "heartbeat";
  now: string;
}
