// Builds the contents of the npm package: the bundle, its launcher, and the client with its type declarations.
import { basename } from "node:path";
import { _, Ajv2020 } from "ajv/dist/2020.js";
import standalone from "ajv/dist/standalone/index.js";
import config from "../deno.json" with { type: "json" };
import { type JsonSchema, schema } from "../lib/presence/schema.ts";
import { AJV_OPTIONS } from "../lib/presence/validator.ts";
import { PAGE_SCRIPTS } from "../lib/server/page_scripts.ts";
import { BUNDLE, createLauncherScript, runBuildStep, RUNTIME_FLAGS, writeExecutable } from "./build.ts";

const TEMP_DIRECTORY = "dist/temp";

// An ES module bundle would load every `node:` import at start-up. With `require`, each loads on first use.
const PREAMBLE = `#!/usr/bin/env -S deno run --quiet --no-config ${RUNTIME_FLAGS.join(" ")}
const require = (name) => {
  const module = process.getBuiltinModule(name);
  if (!module) throw new Error("cannot find the built-in module " + name);
  return module;
};
`;

async function runDeno(subcommand: string, ...args: string[]): Promise<string> {
  return new TextDecoder().decode(await runBuildStep(Deno.execPath(), [subcommand, "--quiet", ...args]));
}

/** Returns `node` and all of its subschemas, each with the JavaScript expression that evaluates to it. */
function listSubschemas(node: JsonSchema, expression: string): { node: JsonSchema; expression: string }[] {
  const descendants = node.items
    ? listSubschemas(node.items, `${expression}.items`)
    : Object.entries(node.properties ?? {})
      .flatMap(([name, child]) => listSubschemas(child, `${expression}.properties.${name}`));
  return [{ node, expression }, ...descendants];
}

/** Returns the module that replaces lib/presence/validator.ts, with the schema compiled ahead of time. */
function generateValidatorModule(): string {
  const ajv = new Ajv2020({ ...AJV_OPTIONS, code: { source: true, esm: true, formats: _`formats` } });
  const subschemas = listSubschemas(schema, "schema")
    .map((subschema, index) => ({ ...subschema, name: `validateSubschema${index}` }));
  for (const { node, name } of subschemas) ajv.addSchema(node, name);
  return `import { schema } from "../../lib/presence/schema.ts";
import { formats } from "../../lib/presence/timestamp.ts";
${standalone.default(ajv, Object.fromEntries(subschemas.map(({ name }) => [name, name])))}
const validators = new Map([${subschemas.map(({ expression, name }) => `[${expression}, ${name}]`)}]);
export const matchesSchema = (subschema, value) => validators.get(subschema)(value);`;
}

/** Returns the module that replaces lib/server/page_scripts.ts: the page as one minified script, and the client. */
async function generatePageScriptsModule(): Promise<string> {
  const scripts = {
    "/page.js": await runDeno("bundle", "--minify", "--platform=browser", "static/page.ts"),
    "/client.js": await Deno.readTextFile("dist/client.js"),
  };
  return `export const PAGE_SCRIPTS = ${JSON.stringify(scripts)};`;
}

/** The client keeps its comments and is not minified, because other projects copy and read it. */
async function buildClient(): Promise<void> {
  await Deno.writeTextFile("dist/client.js", PAGE_SCRIPTS["/client.js"]);
  // Checking against the browser's globals alone also rejects any use of a Deno or Node API.
  const configPath = `${TEMP_DIRECTORY}/deno.json`;
  await Deno.writeTextFile(configPath, JSON.stringify({ compilerOptions: { lib: ["esnext", "dom"] } }));
  const flags = ["--declaration", `--config=${configPath}`, `--output=${TEMP_DIRECTORY}/client.js`];
  await runDeno("bundle", ...flags, "lib/client/client.ts");
  await Deno.rename(`${TEMP_DIRECTORY}/client.d.ts`, "dist/client.d.ts");
  await runDeno(
    "fmt",
    "--no-config",
    `--line-width=${config.fmt.lineWidth}`,
    "dist/client.js",
    "dist/client.d.ts",
  );
}

async function buildBundle(): Promise<void> {
  const replacements = {
    "lib/presence/validator.ts": generateValidatorModule(),
    "lib/server/page_scripts.ts": await generatePageScriptsModule(),
    "static/style.css": await runDeno("bundle", "--minify", "static/style.css"),
  };
  const imports: Record<string, string> = { ...config.imports };
  for (const [path, content] of Object.entries(replacements)) {
    imports[`../../${path}`] = `./${basename(path)}`;
    await Deno.writeTextFile(`${TEMP_DIRECTORY}/${basename(path)}`, content);
  }
  const importMapPath = `${TEMP_DIRECTORY}/imports.json`;
  await Deno.writeTextFile(importMapPath, JSON.stringify({ imports }));
  const code = await runDeno(
    "bundle",
    "--minify",
    `--import-map=${importMapPath}`,
    "--format=cjs",
    "main.ts",
  );
  await writeExecutable(BUNDLE, PREAMBLE, code);
}

await Deno.mkdir(TEMP_DIRECTORY, { recursive: true });
await buildClient();
await buildBundle();
await writeExecutable("dist/launcher.sh", createLauncherScript("package"));
await Deno.remove(TEMP_DIRECTORY, { recursive: true });
