// Validates the values of an update, and applies it to a document.
import { normalizeDocument } from "./normalize.ts";
import { quoteValue } from "./problem.ts";
import { createBlankPresence, getMaxItems, type JsonObject, schema } from "./schema.ts";
import { isStoredAs } from "./serialize.ts";
import { formatTimestamp } from "./timestamp.ts";
import type { Presence, Problem, Thread } from "./types.ts";
import { sortEvents, validateDocument } from "./validate.ts";

/** Valid changes, in the order in which they are applied. */
export interface Update {
  /** Each value replaces the stored field, and undefined removes it. */
  fields?: Partial<Presence>;
  dropThreads?: string[];
  dropConcerns?: string[];
  focus?: string;
  events?: string[];
  /** An event that replaces the newest event if that has the same text. */
  failure?: string;
  threads?: Thread[];
  concerns?: string[];
  leave?: boolean;
}

export interface ValidatedFields {
  fields: Partial<Presence>;
  /** `isRejected` is false if the value is in `fields` despite the problem. */
  problems: (Problem & { isRejected: boolean })[];
}

const isNotBlank = (text: string): boolean => text.trim() !== "";

/** Converts `input` to `Update.fields`: a null value becomes undefined, and an invalid value is omitted. */
export function validateFields(input: JsonObject, nowMs: number): ValidatedFields {
  const { liveness: _, ...normalized } = normalizeDocument(input);
  const entries = Object.entries(normalized).map(([name, value]): [string, unknown] => [
    name,
    schema.required.includes(name) ? value : value ?? undefined,
  ]);
  const { validFields, problems, incomplete } = validateDocument({
    ...createBlankPresence(formatTimestamp(nowMs)),
    ...Object.fromEntries(entries),
  });
  const validEntries = entries.flatMap(([name]) => {
    const value = (validFields as JsonObject)[name];
    // An array whose items are all invalid must not empty the stored array.
    const isInvalid = incomplete.includes(name) && !(Array.isArray(value) && value.length > 0);
    return isInvalid ? [] : [[name, value]];
  });
  return {
    fields: Object.fromEntries(validEntries),
    problems: problems.map((problem) => ({
      ...problem,
      isRejected: incomplete.includes(problem.path.split("/")[1]),
    })),
  };
}

/** Converts TYPE:STATUS:REF, or those three keys of an object, to a `Thread`. Returns a `reason` if that fails. */
export function parseThread(input: string | JsonObject): { thread?: Thread; reason?: string } {
  if (typeof input === "string") {
    const [type, status, ...refParts] = input.split(":");
    if (refParts.length === 0) return { reason: "expected TYPE:STATUS:REF, such as issue:active:#239" };
    input = { type, ref: refParts.join(":"), status };
  }
  const { fields, problems } = validateFields({ active_threads: [input] }, 0);
  const [thread] = fields.active_threads ?? [];
  if (!thread) {
    return { reason: problems.map(({ message }) => message.replace("active_threads[0].", "")).join("; ") };
  }
  const { type, ref, status } = thread;
  return isNotBlank(ref)
    ? { thread: { type, ref: ref.toWellFormed(), status } }
    : { reason: "its ref is blank" };
}

function addThread(threads: Thread[], thread: Thread, warnings: string[]): Thread[] {
  const others = threads.filter(({ type, ref }) => type !== thread.type || ref !== thread.ref);
  const maxItems = getMaxItems("active_threads");
  if (others.length < maxItems) return [thread, ...others];
  const evicted = others.findLast(({ status }) => status === "completed") ??
    others.findLast(({ status }) => status !== "blocked") ?? others.at(-1)!;
  const { ref, type, status } = evicted;
  warnings.push(`evicted thread ${quoteValue(ref)} (${type}, ${status}); the maximum is ${maxItems} threads`);
  return [thread, ...others.filter((other) => other !== evicted)];
}

function addConcern(concerns: string[], concern: string, warnings: string[]): string[] {
  const all = [concern, ...concerns.filter((stored) => !isStoredAs(concern, stored))];
  const maxItems = getMaxItems("concerns");
  for (const evicted of all.splice(maxItems)) {
    warnings.push(`evicted concern ${quoteValue(evicted)}; the maximum is ${maxItems} concerns`);
  }
  return all;
}

/** Applies `update` to the valid fields of a document, and sets `liveness` to `nowMs`. It ignores the size limit. */
export function applyUpdate(
  stored: Partial<Presence>,
  update: Update,
  nowMs: number,
): { presence: Presence; warnings: string[] } {
  const { dropThreads = [], dropConcerns = [], events = [], failure = "", threads = [], concerns = [] } =
    update;
  const liveness = formatTimestamp(nowMs);
  const presence: Presence = { ...createBlankPresence(liveness), ...stored, ...update.fields, liveness };
  const warnings: string[] = [];
  const maxEvents = getMaxItems("recent_events");
  const addEvent = (event: string, others = presence.recent_events ?? []): void => {
    presence.recent_events = sortEvents([{ timestamp: liveness, event }, ...others], nowMs, maxEvents);
  };

  for (const text of dropThreads) {
    const { thread } = parseThread(text);
    if (thread && !presence.active_threads?.some(({ ref }) => ref === text)) {
      const hint = `--drop-thread takes only the ref, such as ${quoteValue(thread.ref)}`;
      warnings.push(`no thread has the ref ${quoteValue(text)}; ${hint}`);
    }
    presence.active_threads &&= presence.active_threads.filter(({ ref }) => ref !== text);
  }
  for (const text of dropConcerns) {
    presence.concerns &&= presence.concerns.filter((item) => !isStoredAs(text, item));
  }
  presence.current_focus = update.focus ?? presence.current_focus;
  for (const event of events.filter(isNotBlank).slice(-maxEvents)) addEvent(event);
  if (isNotBlank(failure)) {
    const isRepeat = isStoredAs(failure, presence.recent_events?.[0]?.event);
    addEvent(failure, presence.recent_events?.slice(isRepeat ? 1 : 0));
  }
  for (const thread of threads) {
    presence.active_threads = addThread(presence.active_threads ?? [], thread, warnings);
  }
  for (const concern of concerns.filter(isNotBlank)) {
    presence.concerns = addConcern(presence.concerns ?? [], concern, warnings);
  }
  presence.left_at = update.leave ? liveness : undefined;
  return { presence, warnings };
}
