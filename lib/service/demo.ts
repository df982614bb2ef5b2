import { replaceFile } from "../file/write.ts";
import type { Presence } from "../presence/types.ts";
import { applyUpdate, type Update } from "../presence/update.ts";
import { delayUnlessAborted } from "../util/timers.ts";

/** The file's content for `seconds`. A `text` of null deletes the file. */
export interface Scene {
  seconds: number;
  text: string | null;
}

const PLANNING = { type: "conversation", ref: "morning planning" } as const;
const REVIEW = { type: "pr_review", ref: "stream adapter" } as const;
const RESEARCH = { type: "research", ref: "backoff with jitter" } as const;
const CONCERN = "It may be the time zone, or it may be me";

const UPDATES: Update[] = [
  {
    focus: "Reviewing the stream adapter for webhooks",
    fields: { mood: "focused" },
    threads: [{ ...PLANNING, status: "idle" }, { ...REVIEW, status: "active" }],
    concerns: ["The reconnection logic feels brittle"],
    events: ["Lit the candle", "Opened the review"],
  },
  {
    focus: "Reading how others retry a dropped connection",
    fields: { mood: "exploring" },
    threads: [{ ...RESEARCH, status: "active" }],
    events: ["Found three ways to do it"],
  },
  {
    focus: "Wondering why one test fails only at midnight",
    fields: { mood: "uncertain" },
    threads: [{ ...REVIEW, status: "blocked" }],
    concerns: [CONCERN],
    events: ["The test failed again"],
  },
  {
    focus: "It was the time zone! Writing the fix",
    fields: { mood: "excited" },
    dropConcerns: [CONCERN],
    threads: [{ ...REVIEW, status: "active" }],
    events: ["Every test passes"],
  },
  {
    focus: "Tidying the last comments",
    fields: { mood: "tired" },
    dropThreads: [RESEARCH.ref],
    threads: [{ ...REVIEW, status: "completed" }],
    events: ["Approved the change"],
  },
  { focus: "", fields: { mood: "idle" }, events: ["Put the kettle on"] },
  { focus: "Sweeping the floor, in no particular mood", fields: { mood: undefined } },
];

/** Yields every mood and state once, for under a minute in total. A scene's timestamps are set when it is yielded. */
export function* generateScenes(staleTimeoutMs: number): Generator<Scene> {
  let stored: Partial<Presence> = {};
  const renderUpdate = (update: Update, nowMs = Date.now()): string => {
    stored = applyUpdate(stored, update, nowMs).presence;
    return JSON.stringify(stored);
  };
  for (const update of UPDATES) yield { seconds: 4, text: renderUpdate(update) };
  yield { seconds: 4, text: JSON.stringify({ ...stored, mood: "whimsical" }) };
  yield { seconds: 4, text: '{"version": 1, "current_focus": "Cut off in mid-sen' };
  const signOff = { focus: "Locking up for the night", events: ["Blew out the candle"], leave: true };
  yield { seconds: 4, text: renderUpdate(signOff) };
  // Backdated, so that the stale timeout expires 2 s into the scene.
  const staleUpdate: Update = {
    focus: "Stepping out for a walk",
    fields: { mood: "exploring", recent_events: undefined },
  };
  yield { seconds: 7, text: renderUpdate(staleUpdate, Date.now() - Math.max(0, staleTimeoutMs - 2000)) };
  yield { seconds: 4, text: '{"version": 2, "note": "A layout from the future"}' };
  yield { seconds: 4, text: null };
}

/** Writes the scenes to `file` in a loop, until `signal` aborts. */
export async function playDemo(file: string, staleTimeoutMs: number, signal: AbortSignal): Promise<void> {
  while (true) {
    for (const { seconds, text } of generateScenes(staleTimeoutMs)) {
      if (text === null) Deno.removeSync(file);
      else replaceFile(file, new TextEncoder().encode(text));
      if (!await delayUnlessAborted(seconds * 1000, signal)) return;
    }
  }
}
