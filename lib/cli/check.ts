import { Command } from "commander";
import { parseFileContent, readPresenceFile } from "../file/read.ts";
import { parseJson } from "../presence/json.ts";
import { getWarnings } from "../presence/normalize.ts";
import { isJsonObject } from "../presence/schema.ts";
import { createFileOption, type FileOptions, formatExamples, resolveFilePath } from "./options.ts";
import { printLines } from "./output.ts";

function formatCount(items: unknown[], noun: string): string {
  return `${items.length || "no"} ${noun}${items.length === 1 ? "" : "s"}`;
}

async function runCheck(options: FileOptions): Promise<void> {
  const file = resolveFilePath(options.file);
  const content = readPresenceFile(file);
  const { kind, problems } = parseFileContent(content, Date.now(), true);
  const json = content.kind === "bytes" && kind !== "other_version" && parseJson(content.bytes, file);
  const warnings = json && !json.problem && isJsonObject(json.value) ? getWarnings(json.value) : [];
  const warningCount = warnings.length > 0 ? `, ${formatCount(warnings, "warning")}` : "";
  await printLines([
    `${file}: ${formatCount(problems, "problem")}${warningCount}`,
    ...problems.map(({ code, path, message }) => `  ${code}${path && ` at ${path}`}: ${message}`),
    ...warnings.map((warning) => `  warning: ${warning}`),
  ]);
  Deno.exitCode = problems.length > 0 ? 1 : 0;
}

const SUMMARY = "List every problem in the presence file; exit with 1 if there is one.";

export const checkCommand: Command = new Command("check")
  .addOption(createFileOption())
  .summary(SUMMARY)
  .description(`${SUMMARY}\nIt also warns of coerced values, which a strict reader of the file may reject.`)
  .addHelpText("after", formatExamples(["check --file presence.json"]))
  .action(runCheck);
