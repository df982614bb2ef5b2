// `deno task bench [SCENARIO…]` prints the tables of docs/performance.md. With no argument it runs every scenario.
// To add one, create a module in scenarios/ whose `SCENARIOS` export maps its name to its function.
import { cpus } from "node:os";
import { schema } from "../../lib/presence/schema.ts";
import { listDirectory } from "../../tests/support/files.ts";
import { BUN_PATH, captureStdout, PEERS_DIRECTORY, type Scenarios } from "./harness.ts";

async function loadScenarios(): Promise<Scenarios> {
  const fileNames = listDirectory(`${import.meta.dirname}/scenarios`).filter((name) => name.endsWith(".ts"));
  const modules = await Promise.all(fileNames.map((name) => import(`./scenarios/${name}`)));
  return Object.assign({}, ...modules.map((module) => module.SCENARIOS));
}

async function printEnvironment(): Promise<void> {
  const getVersion = async (command: string): Promise<string> =>
    (await captureStdout([command, "--version"])).trim();
  const [node, bun] = [await getVersion("node"), await getVersion(BUN_PATH)];
  const hardware = `${cpus().length} cores of ${cpus()[0].model}, ${Deno.build.os}`;
  console.log(`${hardware}; Deno ${Deno.version.deno}, Node ${node}, Bun ${bun}`);
}

async function runScenario(name: string): Promise<void> {
  const startMs = performance.now();
  await scenarios[name]();
  console.log(`\n(scenario ${name}: ${Math.round((performance.now() - startMs) / 1000)} s)`);
}

const scenarios = await loadScenarios();
const unknownName = Deno.args.find((name) => !Object.hasOwn(scenarios, name));
if (unknownName !== undefined) {
  console.error(`unknown scenario "${unknownName}"; expected one of ${Object.keys(scenarios).join(", ")}`);
  Deno.exit(2);
}

// The peers validate against the product's schema.
Deno.writeTextFileSync(`${PEERS_DIRECTORY}/node_modules/schema.json`, JSON.stringify(schema));
await printEnvironment();
for (const name of Deno.args.length > 0 ? Deno.args : Object.keys(scenarios)) await runScenario(name);
