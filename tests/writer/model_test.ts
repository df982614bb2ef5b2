// @ts-nocheck: tests are untyped
// Compares applyAction with a reference model of the rules in docs/writing.md, under random interleavings. The rule
// that start options never overwrite a report concerns processes, and is tested in tests/cli/run_overlap_test.ts.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parsePresence } from "../../lib/presence/parse.ts";
import { createRun, EMPTY_REGISTRY } from "../../lib/writer/run_registry.ts";
import { applyAction } from "../../lib/writer/transition.ts";
import { encodeContent } from "../support/files.ts";
import { PROPERTY_OPTIONS } from "../support/oracle.ts";
import { createThread, decodeJson, listEvents } from "../support/writer.ts";

const STALE_TIMEOUT_MS = 300_000;
const HOUR_MS = 3_600_000;

/** There are few values, so that different writers often set the same one. */
const focus = fc.constantFrom(undefined, "", "a", "b");
const rarelyTrue = fc.constantFrom(true, false, false);
const runIndex = fc.nat();
const createStep = (weight, name, ...args) => ({ weight, arbitrary: fc.tuple(fc.constant(name), ...args) });
const steps = fc.array(
  fc.oneof(
    createStep(4, "startRun", focus, rarelyTrue, fc.constantFrom(0, 200_000, 500_000)),
    createStep(3, "exitRun", runIndex, fc.constantFrom(undefined, "failure 1", "failure 1", "failure 2")),
    createStep(1, "killRun", runIndex),
    createStep(3, "sendReport", focus, rarelyTrue, fc.constantFrom(undefined, "active", "blocked")),
    createStep(1, "writeDirectly", rarelyTrue, rarelyTrue),
    createStep(5, "sendHeartbeat", runIndex, fc.constantFrom(60_000, 250_000)),
    createStep(2, "stepClock", fc.constantFrom(1000, HOUR_MS / 2, 2 * HOUR_MS, -2 * HOUR_MS)),
  ),
  { minLength: 10, maxLength: 50, size: "max" },
);

/** Keeps every focus that was ever set, with the task run that set it. */
class ReferenceModel {
  focusHistory = [{ focus: "" }];
  mood = undefined;
  threadStatus = undefined;
  livenessMs = undefined;
  isSignedOff = false;
  isSignOffPending = false;
  inactivityMs = 0;
  inactiveSinceMs = 0;

  deactivateThread() {
    if (this.threadStatus === "active") this.threadStatus = "idle";
  }

  /** The effects of every write that a command makes. */
  cleanUp(liveRuns, hasKilledAgent) {
    this.focusHistory = this.focusHistory.filter(({ task }) => !task || liveRuns.includes(task));
    const hasAgent = liveRuns.some(({ isAgent }) => isAgent);
    if (hasKilledAgent && !hasAgent) this.deactivateThread();
    if (hasAgent || liveRuns.length === 0) this.isSignOffPending = false;
    return hasAgent;
  }

  undoSignOff(isStale) {
    if (!this.isSignedOff && !isStale) return;
    this.focusHistory.push({ focus: "" });
    this.mood = undefined;
    this.deactivateThread();
    this.isSignedOff = false;
  }

  recordReport(nowMs) {
    this.inactivityMs = 0;
    this.inactiveSinceMs = nowMs;
  }
}

class Simulation {
  model = new ReferenceModel();
  nowMs = Date.UTC(2027, 0);
  bytes = undefined;
  changedAtMs = Infinity;
  registry = EMPTY_REGISTRY;
  liveRuns = [];
  hasKilledAgent = false;

  get document() {
    return this.bytes ? parsePresence(this.bytes, this.changedAtMs).presence : {};
  }

  saveFile(bytes) {
    this.bytes = bytes;
    this.changedAtMs = this.nowMs;
  }

  /** Returns true if the action wrote the file. */
  performAction(action) {
    const { document, bytes, changedAtMs, liveRuns, hasKilledAgent, nowMs } = this;
    const transition = applyAction(
      { document, bytes, changedAtMs },
      { ...this.registry, liveRuns, hasKilledAgent },
      action,
      {
        nowMs,
        staleTimeoutMs: STALE_TIMEOUT_MS,
      },
    );
    if (transition.bytes) this.saveFile(transition.bytes);
    if (transition.registry) {
      this.registry = transition.registry;
      this.hasKilledAgent = false;
      assert.ok(this.registry.focusStack.length <= liveRuns.length + 1 || !transition.bytes);
    }
    return transition.bytes !== undefined;
  }

  selectRun(index) {
    return this.liveRuns[index % this.liveRuns.length];
  }

  isIdleOver(timeoutMs) {
    return this.nowMs - Math.min(this.model.livenessMs, this.changedAtMs) > timeoutMs;
  }

  startRun(focus, isAgent, inactivityTimeoutMs) {
    const { model } = this;
    const run = createRun(isAgent, inactivityTimeoutMs);
    const hasAgent = model.cleanUp(this.liveRuns, this.hasKilledAgent);
    model.undoSignOff(!hasAgent && this.isIdleOver(STALE_TIMEOUT_MS));
    if (focus !== undefined) model.focusHistory.push({ focus, task: !isAgent && run });
    if (isAgent) model.isSignOffPending = false;
    model.recordReport(model.livenessMs = this.nowMs);
    this.liveRuns = [...this.liveRuns, run];
    this.performAction({ kind: "start", run, updates: [{ focus }] });
  }

  exitRun(index, failure) {
    const { model } = this;
    const run = this.selectRun(index);
    if (!run) return;
    const otherRuns = this.liveRuns.filter((other) => other !== run);
    const isLastPendingTask = model.isSignOffPending && otherRuns.length === 0;
    const isLastAgent = !model.cleanUp(otherRuns, this.hasKilledAgent) && run.isAgent;
    if (isLastAgent) model.isSignOffPending = otherRuns.length > 0;
    const keepsSignOffTime = model.isSignedOff && !isLastAgent && !(run.isAgent && failure);
    model.isSignedOff ||= isLastAgent || isLastPendingTask;
    model.recordReport(this.nowMs);

    const events = listEvents(this.document);
    const hasWritten = this.performAction({ kind: "exit", run, failure });
    if (hasWritten && (!keepsSignOffTime || model.livenessMs > this.nowMs)) model.livenessMs = this.nowMs;
    this.liveRuns = otherRuns;
    const expected = run.isAgent && failure && events[0] !== failure ? [failure, ...events] : events;
    assert.deepEqual(listEvents(this.document).sort(), expected.sort());
  }

  killRun(index) {
    const run = this.selectRun(index);
    this.liveRuns = this.liveRuns.filter((other) => other !== run);
    if (run?.isAgent) this.hasKilledAgent = true;
  }

  sendReport(focus, leave, threadStatus) {
    const { model } = this;
    const hasAgent = model.cleanUp(this.liveRuns, this.hasKilledAgent);
    model.undoSignOff(!hasAgent && this.isIdleOver(HOUR_MS));
    if (focus !== undefined) model.focusHistory.push({ focus });
    if (threadStatus) Object.assign(model, { threadStatus, mood: "tired" });
    model.isSignedOff = leave;
    model.recordReport(model.livenessMs = this.nowMs);
    const details = threadStatus &&
      { threads: [createThread("issue", threadStatus, "#1")], fields: { mood: "tired" } };
    this.performAction({ kind: "report", updates: [{ focus, leave, ...details }] });
  }

  /** A writer that knows nothing of the registry. It sets the focus, `liveness`, or both. */
  writeDirectly(keepsFocus, keepsLiveness) {
    const { model } = this;
    if (!this.bytes) return;
    const document = decodeJson(this.bytes);
    if (!keepsFocus) model.focusHistory.push({ focus: document.current_focus = `direct ${this.nowMs}` });
    if (keepsFocus || !keepsLiveness || model.livenessMs > this.nowMs) {
      Object.assign(document, { liveness: new Date(model.livenessMs = this.nowMs), left_at: undefined });
      model.isSignedOff = false;
    }
    model.recordReport(this.nowMs);
    this.saveFile(encodeContent(document));
  }

  sendHeartbeat(index, delayMs) {
    const { model } = this;
    const run = this.selectRun(index);
    if (!run) return;
    this.nowMs += delayMs;
    if (!model.isSignedOff) {
      model.inactivityMs += Math.min(Math.max(this.nowMs - model.inactiveSinceMs, 0), STALE_TIMEOUT_MS);
      model.inactiveSinceMs = this.nowMs;
    }
    const isPaused = run.inactivityTimeoutMs > 0 && model.inactivityMs >= run.inactivityTimeoutMs;
    const shouldWrite = !model.isSignedOff && !isPaused;
    if (shouldWrite) {
      model.cleanUp(this.liveRuns, this.hasKilledAgent);
      model.livenessMs = this.nowMs;
    }
    assert.equal(this.performAction({ kind: "heartbeat", run }), shouldWrite);
  }

  stepClock(offsetMs) {
    this.nowMs += offsetMs;
  }
}

Deno.test("applyAction matches the reference model under any interleaving of runs, reports and clock steps", async () => {
  const property = fc.property(steps, (steps) => {
    const simulation = new Simulation();
    for (const [name, ...args] of steps) {
      simulation.nowMs++;
      simulation[name](...args);
      const { model, document } = simulation;
      assert.equal(document.current_focus ?? "", model.focusHistory.at(-1).focus);
      assert.equal(document.mood, model.mood);
      assert.equal(document.active_threads?.[0].status, model.threadStatus);
      assert.equal(document.left_at !== undefined, model.isSignedOff);
      assert.equal(document.liveness && Date.parse(document.liveness), model.livenessMs);
    }
  });
  await fc.assert(property, { ...PROPERTY_OPTIONS, numRuns: 2000 });
});
