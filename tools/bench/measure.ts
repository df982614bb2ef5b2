// Timing, statistics and table output. The load generator imports this module, so it must run on Bun as well as Deno.
import { readdirSync, readFileSync } from "node:fs";

/** Returns the upper median of `values`, or NaN if there are none. */
export function getMedian(values: number[]): number {
  return values.length === 0 ? NaN : values.toSorted((a, b) => a - b)[values.length >> 1];
}

export function getSum(values: number[]): number {
  return values.reduce((sum, value) => sum + value, 0);
}

export async function measureDurationMs(action: () => unknown): Promise<number> {
  const startMs = performance.now();
  await action();
  return performance.now() - startMs;
}

/** Returns CPU time by thread id. It reads schedstat, because `/proc/<pid>/stat` has a resolution of 10 ms. */
function readCpuMsByThread(pid: number): Map<string, number> {
  const readCpuMs = (threadId: string): number =>
    parseInt(readFileSync(`/proc/${pid}/task/${threadId}/schedstat`, "utf8")) / 1e6;
  return new Map(readdirSync(`/proc/${pid}/task`).map((threadId) => [threadId, readCpuMs(threadId)]));
}

/** Returns the CPU usage of process `pid` while `action` runs, as a percentage of one core. */
export async function measureCpuPercent(pid: number, action: () => unknown): Promise<number> {
  const initialCpuMs = readCpuMsByThread(pid);
  const elapsedMs = await measureDurationMs(action);
  const deltas = [...readCpuMsByThread(pid)].map(([id, cpuMs]) => cpuMs - (initialCpuMs.get(id) ?? 0));
  return getSum(deltas) / elapsedMs * 100;
}

/** Calls `action` at an average of `callsPerSecond` for `durationMs`, blocking the thread between calls. */
export function runAtRate(callsPerSecond: number, durationMs: number, action: (index: number) => void): void {
  const sleepCell = new Int32Array(new SharedArrayBuffer(4));
  const periodMs = 1000 / callsPerSecond;
  const startMs = performance.now();
  for (let index = 0; index < durationMs / periodMs; index++) {
    while (performance.now() < startMs + index * periodMs) Atomics.wait(sleepCell, 0, 0, 1);
    action(index);
  }
}

export function formatRatio(value: number, baseline: number): string {
  return baseline > 0 ? `${(value / baseline).toLocaleString("en", { maximumSignificantDigits: 3 })}×` : "–";
}

function formatCell(value: string | number): string {
  if (typeof value === "string") return value;
  if (Number.isNaN(value)) return "no data";
  return value.toLocaleString("en", { maximumSignificantDigits: 3 });
}

/** Prints a Markdown table row, with numbers rounded to three significant digits. */
export function printRow(...cells: (string | number)[]): void {
  console.log(`| ${cells.map(formatCell).join(" | ")} |`);
}

export function printHeader(...columnNames: string[]): void {
  console.log();
  printRow(...columnNames);
  printRow(...columnNames.map(() => "---"));
}
