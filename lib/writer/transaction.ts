// The one transaction for every write: lock, read, apply the transition, replace the file, save the registry.
import { withWriteLock, type WriteFailure } from "../file/lock.ts";
import {
  type FileReadResult,
  isSameContent,
  parseFileContent,
  readPresenceFile,
  readWithRetry,
} from "../file/read.ts";
import { createBackup, stageFile } from "../file/write.ts";
import { hasSyntaxError, parseDocument, type ParseResult } from "../presence/parse.ts";
import { quoteValue } from "../presence/problem.ts";
import { recoverDocument } from "../presence/recover.ts";
import { VERSION } from "../presence/schema.ts";
import { DEFAULT_STALE_TIMEOUT_MS } from "../presence/timestamp.ts";
import { tryOrUndefined } from "../util/os_error.ts";
import { EMPTY_REGISTRY, readRegistry, type Registry, saveRegistry } from "./run_registry.ts";
import { type Action, applyAction, type StoredFile } from "./transition.ts";

export type WriteResult = { kind: "completed"; warnings: string[]; rejections: string[] } | WriteFailure;

/** Reads and saves the run registry of `target`. Neither method throws. */
export interface RegistryStore {
  read(target: string): Registry;
  save(target: string, registry: Registry): void;
}

export interface TransactionOptions {
  staleTimeoutMs?: number;
  lockTimeoutMs?: number;
  registryStore?: RegistryStore;
  /** If the file has other content, the transaction does nothing. */
  expectedContent?: FileReadResult;
}

export const NO_OP_RESULT: WriteResult = { kind: "completed", warnings: [], rejections: [] };

const DEFAULT_LOCK_TIMEOUT_MS = 5000;

/** How often a transaction restarts because a writer that takes no lock has saved the file in the meantime. */
const MAX_RESTARTS = 3;

/** Every write sets these fields, so an invalid stored value is no data loss. */
const REGENERATED_FIELDS = ["version", "liveness"];

/** A registry that cannot be used must not cost a report. */
const DEFAULT_REGISTRY_STORE: RegistryStore = {
  read: (target) => tryOrUndefined(() => readRegistry(target)) ?? EMPTY_REGISTRY,
  save: (target, registry) => tryOrUndefined(() => saveRegistry(target, registry)),
};

/** Returns what a write can keep of the file, with `isComplete` if that is all of it, or why it must not be replaced. */
function recoverStoredFile(
  content: FileReadResult,
  parsed: ParseResult,
): StoredFile & { isComplete: boolean } | { reason: string } {
  if (content.kind === "missing") return { document: {}, changedAtMs: Infinity, isComplete: true };
  if (content.kind === "unreadable") return { reason: parsed.problems[0].message };
  const recovered = hasSyntaxError(parsed) ? recoverDocument(content.bytes) : undefined;
  const result = recovered ? parseDocument(recovered.document, Infinity) : parsed;
  if (result.kind !== "valid" && result.kind !== "invalid") {
    const version = quoteValue(result.kind === "other_version" && result.raw.version);
    const fix = "upgrade timmy-presence, or rename or delete the file to start a new one";
    return { reason: `version is ${version}, but this release writes only version ${VERSION}; ${fix}` };
  }
  return {
    document: result.kind === "valid" ? result.presence : result.validFields,
    bytes: parsed.kind === "valid" ? content.bytes : undefined,
    changedAtMs: content.changedAtMs,
    isComplete: recovered?.isComplete !== false &&
      result.incomplete.every((name) => REGENERATED_FIELDS.includes(name)),
  };
}

/** A heartbeat skips a save in progress. It ignores the current time, so that it continues if the clock is set back. */
function readForHeartbeat(target: string): { content: FileReadResult; parsed: ParseResult } {
  const content = readPresenceFile(target);
  return { content, parsed: parseFileContent(content, Infinity) };
}

/** Applies `action` to the presence file at `path`. It never throws. */
export function runTransaction(
  path: string,
  action: Action,
  options: TransactionOptions = {},
): Promise<WriteResult> {
  const {
    staleTimeoutMs = DEFAULT_STALE_TIMEOUT_MS,
    registryStore = DEFAULT_REGISTRY_STORE,
    expectedContent,
  } = options;
  const isHeartbeat = action.kind === "heartbeat";

  async function attemptWrite(target: string, restartCount = 0): Promise<WriteResult> {
    const { content, parsed } = isHeartbeat ? readForHeartbeat(target) : await readWithRetry(target);
    if (expectedContent && !isSameContent(expectedContent, content)) return NO_OP_RESULT;
    const stored = recoverStoredFile(content, parsed);
    if ("reason" in stored) {
      return isHeartbeat ? NO_OP_RESULT : { kind: "failed", reason: `${path}: ${stored.reason}` };
    }

    const time = { nowMs: Date.now(), staleTimeoutMs };
    const transition = applyAction(stored, registryStore.read(target), action, time);
    const { bytes, registry, warnings = [], rejections = [] } = transition;
    // Staging precedes the backup, so that a full disk does not fill every backup slot with the same file.
    using staged = bytes && stageFile(target, bytes);
    if (staged && !isSameContent(content, readPresenceFile(target))) {
      if (isHeartbeat) return NO_OP_RESULT;
      if (restartCount < MAX_RESTARTS) return await attemptWrite(target, restartCount + 1);
    }
    const isIncomplete = transition.isRegenerated && !stored.isComplete;
    if (isIncomplete || transition.hasTruncatedStoredText) {
      createBackup(target, `${path}.broken`);
      const cause = isIncomplete
        ? `part of it is not recoverable: ${parsed.problems[0].message}`
        : "its text is truncated";
      warnings.unshift(`the stored file is backed up as ${path}.broken, because ${cause}`);
    }
    // A task's focus is in the registry for as long as it is in the file, even if this process is killed in between.
    if (action.kind !== "start") staged?.commit();
    if (registry) registryStore.save(target, registry);
    if (action.kind === "start") staged?.commit();
    return { kind: "completed", warnings, rejections };
  }

  return withWriteLock(path, options.lockTimeoutMs ?? DEFAULT_LOCK_TIMEOUT_MS, attemptWrite);
}
