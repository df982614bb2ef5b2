// The pure state transition behind every write: a report, and the start, heartbeat or exit of a run.
import { FILE_LIMITS } from "../presence/json.ts";
import {
  countGrowthBytes,
  isStoredAs,
  listLongTexts,
  serializeDocument,
  TRUNCATED_TEXT_BYTES,
  truncateLongTexts,
} from "../presence/serialize.ts";
import { getSignOffMs } from "../presence/timestamp.ts";
import type { Presence } from "../presence/types.ts";
import { applyUpdate, type Update } from "../presence/update.ts";
import { getChecksum, isInactive, measureInactivity, stampLiveness } from "./heartbeat.ts";
import type { FocusEntry, Registry, Run } from "./run_registry.ts";

export type Action =
  | { kind: "report"; updates: Update[] }
  | { kind: "start"; run: Run; updates: Update[] }
  | { kind: "heartbeat"; run: Run }
  | { kind: "exit"; run: Run; failure?: string };

export interface StoredFile {
  /** The valid fields, or those that were recovered from a malformed file. */
  document: Partial<Presence>;
  /** Set only if the file is valid. */
  bytes?: Uint8Array;
  /** Infinity if the file is missing. */
  changedAtMs: number;
}

export interface WriteTime {
  nowMs: number;
  staleTimeoutMs: number;
}

export interface Transition {
  /** The new content, or undefined if the file is to stay as it is. */
  bytes?: Uint8Array;
  /** True if `bytes` has only the valid fields of the stored file, and false if a heartbeat has kept all of it. */
  isRegenerated?: boolean;
  hasTruncatedStoredText?: boolean;
  /** The new registry, or undefined if it is to stay as it is. */
  registry?: Registry;
  warnings?: string[];
  /** One message for each update that was not applied, because its result exceeds the size limit. */
  rejections?: string[];
}

/** The minimum idle time after which a report resets stale fields, since one cycle may exceed the stale timeout. */
const REPORT_GRACE_MS = 3_600_000;

const SIZE_ERROR = `the resulting file would exceed the maximum of ${FILE_LIMITS.maxBytes / 1024} KiB`;

/** Returns the focus stack without the entries of dead task runs. A focus from a direct write replaces the stack. */
function getLiveFocusStack(
  { current_focus = "" }: Partial<Presence>,
  stack: FocusEntry[],
  runs: Run[],
): FocusEntry[] {
  const top = stack.at(-1);
  if (!top || !isStoredAs(top.focus, current_focus)) return [{ focus: current_focus }];
  return stack.with(-1, { ...top, focus: current_focus })
    .filter(({ taskId }) => !taskId || runs.some(({ id }) => id === taskId));
}

function deactivateThreads(document: Partial<Presence>): Partial<Presence> {
  const active_threads = document.active_threads?.map((thread) =>
    thread.status === "active" ? { ...thread, status: "idle" as const } : thread
  );
  return { ...document, active_threads };
}

function resetStaleFields(document: Partial<Presence>): Partial<Presence> {
  return { ...deactivateThreads(document), current_focus: "", mood: undefined };
}

/**
 * Applies `updates` in order, with the result of separate writes. `needsReset` is called before each, and a focus is
 * attributed to `taskId`, if given.
 */
function applyUpdates(
  stored: Partial<Presence>,
  registry: Registry,
  updates: Update[],
  options: {
    nowMs: number;
    taskId?: string;
    needsReset?(document: Partial<Presence>, isFirst: boolean): boolean;
  },
): Transition {
  const { nowMs, taskId, needsReset } = options;
  const warnings: string[] = [];
  const rejections: string[] = [];
  let hasTruncatedStoredText = false;
  let document = stored;
  let { focusStack } = registry;
  let appliedCount = 0;
  let bytes: Uint8Array | undefined;
  let headroomBytes = 0;
  for (const update of updates) {
    const isReset = needsReset?.(document, appliedCount === 0);
    const result = applyUpdate(isReset ? resetStaleFields(document) : document, update, nowMs);
    let { presence } = result;
    bytes = undefined;
    // Serializing a large document for every update would dominate the cost of a batch.
    headroomBytes -= appliedCount === 0 ? 1 : countGrowthBytes(document, presence);
    if (headroomBytes < 0) {
      const untruncated = serializeDocument(presence);
      bytes = untruncated ?? serializeDocument(presence = truncateLongTexts(presence));
      if (!bytes) {
        rejections.push(`${SIZE_ERROR}, even after truncation`);
        continue;
      }
      if (!untruncated) {
        const limit = `${TRUNCATED_TEXT_BYTES / 1024} KiB`;
        warnings.push(`${SIZE_ERROR}, so each long event, concern and focus is truncated to ${limit}`);
        const storedTexts = listLongTexts(stored);
        hasTruncatedStoredText ||= listLongTexts(result.presence).some((text) => storedTexts.includes(text));
      }
      headroomBytes = FILE_LIMITS.maxBytes - bytes.length;
    }
    document = presence;
    appliedCount++;
    warnings.push(...result.warnings);
    if (isReset) focusStack = [{ focus: "" }];
    if (update.focus === undefined) continue;
    focusStack = [...taskId ? focusStack : [], { focus: presence.current_focus, taskId }];
  }
  if (appliedCount === 0) return { rejections };
  bytes ??= serializeDocument(document);
  return {
    bytes,
    isRegenerated: true,
    hasTruncatedStoredText,
    registry: { ...registry, focusStack },
    warnings,
    rejections,
  };
}

/**
 * Returns the file and the registry after `action`. `registry.liveRuns` includes the run that performs the action.
 * docs/writing.md lists the rules that hold for the result.
 */
export function applyAction(
  stored: StoredFile,
  registry: Registry,
  action: Action,
  time: WriteTime,
): Transition {
  const { nowMs, staleTimeoutMs } = time;
  const changedRun = action.kind === "start" || action.kind === "exit" ? action.run : undefined;
  const otherRuns = registry.liveRuns.filter(({ id }) => id !== changedRun?.id);
  const hasAgent = otherRuns.some(({ isAgent }) => isAgent);
  const signOffMs = getSignOffMs(stored.document);

  // Whatever the action is, it first undoes what dead runs have left in the document.
  const focusStack = getLiveFocusStack(stored.document, registry.focusStack, otherRuns);
  const { focus } = focusStack.at(-1)!;
  const hasOrphanedThreads = registry.hasKilledAgent && !hasAgent;
  const needsCleanup = hasOrphanedThreads || focus !== (stored.document.current_focus ?? "");
  const document = {
    ...hasOrphanedThreads ? deactivateThreads(stored.document) : stored.document,
    current_focus: focus,
  };
  const next: Registry = {
    liveRuns: action.kind === "exit" ? otherRuns : registry.liveRuns,
    hasKilledAgent: false,
    focusStack,
    isSignOffPending: otherRuns.length > 0 && !hasAgent &&
      (changedRun?.isAgent ? action.kind === "exit" : registry.isSignOffPending),
  };

  switch (action.kind) {
    case "report":
    case "start": {
      const writtenAtMs = Math.min(Date.parse(document.liveness ?? "") || Infinity, stored.changedAtMs);
      const graceMs = action.kind === "report" ? REPORT_GRACE_MS : 0;
      const isStale = !hasAgent && nowMs - writtenAtMs > Math.max(staleTimeoutMs, graceMs);
      return applyUpdates(document, next, action.updates, {
        nowMs,
        taskId: changedRun?.isAgent ? undefined : changedRun?.id,
        needsReset: (current, isFirst) => (isStale && isFirst) || getSignOffMs(current) !== null,
      });
    }
    case "heartbeat": {
      if (!stored.bytes || signOffMs !== null) return {};
      const inactivity = measureInactivity(stored.bytes, stored.changedAtMs, registry.inactivity, time);
      if (isInactive(action.run, inactivity)) {
        const seconds = action.run.inactivityTimeoutMs / 1000;
        const warning = `no report for ${seconds} s, so heartbeats pause until the next one (see --patience)`;
        return { registry: { ...registry, inactivity }, warnings: [warning] };
      }
      const result = needsCleanup
        ? applyUpdates(document, next, [{}], { nowMs })
        : { bytes: stampLiveness(stored.bytes, nowMs) };
      if (!result.bytes) return result;
      return {
        ...result,
        registry: { ...next, inactivity: { ...inactivity, checksum: getChecksum(result.bytes) } },
      };
    }
    case "exit": {
      const { isAgent } = action.run;
      const signsOff = isAgent
        ? !hasAgent
        : registry.isSignOffPending && otherRuns.length === 0 && signOffMs === null;
      const failure = isAgent ? action.failure : undefined;
      if (signsOff || failure || needsCleanup) {
        const update = { failure, leave: signsOff || signOffMs !== null };
        // An earlier sign-off keeps its time, unless this exit adds to it.
        const livenessMs = signsOff || failure ? nowMs : Math.min(nowMs, signOffMs ?? nowMs);
        return applyUpdates(document, next, [update], { nowMs: livenessMs });
      }
      // The exit counts as a report, although it leaves the file unchanged.
      const checksum = otherRuns.length > 0 && stored.bytes ? getChecksum(stored.bytes) : 0;
      return { registry: { ...next, inactivity: { checksum, elapsedMs: 0, measuredAtMs: nowMs } } };
    }
  }
}
