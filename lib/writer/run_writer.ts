// Performs the writes of one run: its start, its heartbeats, its reports and its exit.
import { type FileReadResult, readPresenceFile, resolveSymlinks } from "../file/read.ts";
import { DEFAULT_STALE_TIMEOUT_MS } from "../presence/timestamp.ts";
import type { Update } from "../presence/update.ts";
import { describeOsError, getErrorCode, tryOrUndefined } from "../util/os_error.ts";
import { delayUnlessAborted } from "../util/timers.ts";
import { getChecksum, isInactive } from "./heartbeat.ts";
import {
  createRun,
  EMPTY_REGISTRY,
  readRegistry,
  registerRun,
  type Registry,
  type Run,
  saveRegistry,
  unregisterRun,
} from "./run_registry.ts";
import { NO_OP_RESULT, type RegistryStore, runTransaction, type TransactionOptions } from "./transaction.ts";
import type { Action } from "./transition.ts";

export interface RunWriterOptions {
  file: string;
  isAgent: boolean;
  staleTimeoutMs?: number;
  /** 0 disables the timeout. */
  inactivityTimeoutMs: number;
  log(lines: string[]): void;
}

const HEARTBEATS_PER_STALE_TIMEOUT = 5;
/** The lock timeout of the start, which delays the command, and of a heartbeat. */
const SHORT_LOCK_TIMEOUT_MS = 2000;
const MAX_TIMER_MS = 5000;

/** Like `delayUnlessAborted`, but it also counts a system suspend, which one long timer would not. */
async function delayAcrossSuspend(delayMs: number, signal: AbortSignal): Promise<boolean> {
  const dueAtMs = Date.now() + delayMs;
  for (let remainingMs = delayMs; remainingMs > 0 && Date.now() < dueAtMs; remainingMs -= MAX_TIMER_MS) {
    if (!await delayUnlessAborted(Math.min(remainingMs, MAX_TIMER_MS), signal)) return false;
  }
  return !signal.aborted;
}

/** Returns true if a live run has paused its heartbeats, and `bytes`, the content of `file`, has no report since. */
export function hasPausedRun(file: string, bytes: Uint8Array): boolean {
  const { liveRuns, inactivity } = tryOrUndefined(() => readRegistry(resolveSymlinks(file))) ??
    EMPTY_REGISTRY;
  return !!inactivity && liveRuns.some((run) => isInactive(run, inactivity)) &&
    inactivity.checksum === getChecksum(bytes);
}

/** No method throws: each logs its failure, and sets `hasFailed`. */
export class RunWriter {
  hasFailed = false;
  #options: RunWriterOptions;
  #run: Run;
  #lockFile?: Deno.FsFile;
  /** Replaces the stored registry while that cannot be saved. */
  #unsavedRegistry?: Registry;
  #hasLoggedRegistryError = false;
  /** A failed start is retried only while the file is unchanged, so that it cannot overwrite a report. */
  #failedStart?: { update: Update; content: FileReadResult };
  #previousMessages: string[] = [];

  constructor(options: RunWriterOptions) {
    this.#options = options;
    this.#run = createRun(options.isAgent, options.inactivityTimeoutMs);
  }

  async start(update: Update, expectedContent?: FileReadResult): Promise<void> {
    const { file } = this.#options;
    const action: Action = { kind: "start", run: this.#run, updates: [update] };
    this.#failedStart = undefined;
    if (await this.#write(action, { lockTimeoutMs: SHORT_LOCK_TIMEOUT_MS, expectedContent })) return;
    this.#failedStart = { update, content: expectedContent ?? readPresenceFile(file) };
    // An agent run that exits before the retry must know of this run.
    this.#register(resolveSymlinks(file));
  }

  /** Applies `updates` in one transaction. */
  async report(updates: Update[]): Promise<void> {
    // Until the start has been written, this run must not count as the live agent run that prevents a reset.
    const action: Action = this.#failedStart
      ? { kind: "start", run: this.#run, updates }
      : { kind: "report", updates };
    if (await this.#write(action)) this.#failedStart = undefined;
  }

  /** Sends heartbeats until `signal` aborts. */
  async sendHeartbeats(signal: AbortSignal): Promise<void> {
    const { file, staleTimeoutMs = DEFAULT_STALE_TIMEOUT_MS } = this.#options;
    while (await delayAcrossSuspend(staleTimeoutMs / HEARTBEATS_PER_STALE_TIMEOUT, signal)) {
      if (this.#failedStart) await this.start(this.#failedStart.update, this.#failedStart.content);
      // Taking the lock would recreate a deleted directory.
      else if (readPresenceFile(file).kind !== "missing") {
        await this.#write({ kind: "heartbeat", run: this.#run }, { lockTimeoutMs: SHORT_LOCK_TIMEOUT_MS });
      }
    }
  }

  /** `failure` describes how the command failed, if it did. */
  async exit(failure?: string): Promise<void> {
    if (await this.#write({ kind: "exit", run: this.#run, failure })) return;
    this.#tryRegistry(() => unregisterRun(resolveSymlinks(this.#options.file), this.#run));
  }

  /** Returns false if the transaction failed. It does not log a message that the previous write had too. */
  async #write(action: Action, options?: TransactionOptions): Promise<boolean> {
    const { file, staleTimeoutMs, log } = this.#options;
    const result = await runTransaction(file, action, {
      ...options,
      staleTimeoutMs,
      registryStore: this.#registryStore,
    });
    if (result === NO_OP_RESULT) return true;
    const errors = result.kind === "failed" ? [result.reason] : result.rejections;
    const warnings = result.kind === "failed" ? [] : result.warnings;
    const messages = [...new Set([...errors.map((reason) => `nothing was written: ${reason}`), ...warnings])];
    log(messages.filter((message) => !this.#previousMessages.includes(message)));
    this.#previousMessages = messages;
    this.hasFailed ||= errors.length > 0;
    return result.kind === "completed";
  }

  #registryStore: RegistryStore = {
    read: (target) => {
      // The lock file is missing at the start, and after the directory has been deleted.
      this.#register(target);
      const { liveRuns, hasKilledAgent, ...state } = this.#tryRegistry(() => readRegistry(target)) ??
        EMPTY_REGISTRY;
      const otherRuns = liveRuns.filter(({ id }) => id !== this.#run.id);
      return { ...state, ...this.#unsavedRegistry, liveRuns: [this.#run, ...otherRuns], hasKilledAgent };
    },
    save: (target, registry) => {
      this.#unsavedRegistry = registry;
      this.#tryRegistry(() => {
        saveRegistry(target, registry);
        this.#unsavedRegistry = undefined;
      });
    },
  };

  #register(target: string): void {
    const lockFile = this.#tryRegistry(() => registerRun(target, this.#run));
    if (!lockFile) return;
    this.#lockFile?.close();
    this.#lockFile = lockFile;
  }

  #tryRegistry<Result>(operation: () => Result): Result | undefined {
    try {
      return operation();
    } catch (error) {
      // These two mean that another process has just created or removed the directory. The next write retries.
      if (["ENOENT", "EEXIST"].includes(getErrorCode(error)) || this.#hasLoggedRegistryError) {
        return undefined;
      }
      this.#hasLoggedRegistryError = true;
      const { file, log } = this.#options;
      log([`cannot use ${file}.runs, so this run cannot detect other runs: ${describeOsError(error)}`]);
    }
  }
}
