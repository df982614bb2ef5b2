// `deno task compile:offline [--target TARGET]` builds a self-extracting archive of the Deno binary and the bundle.
// Unlike `deno compile`, it downloads only from the npm registry.
import { createHash } from "node:crypto";
import { basename } from "node:path";
import { parseArgs } from "node:util";
import manifest from "../package.json" with { type: "json" };
import { BUNDLE, createLauncherScript, EXECUTABLE, runBuildStep, writeExecutable } from "./build.ts";

type DenoPackageName = keyof typeof manifest.optionalDependencies;

/** The official npm package that contains the Deno binary, by target triple. */
const DENO_PACKAGES: Record<string, DenoPackageName> = {
  "x86_64-unknown-linux-gnu": "@deno/linux-x64-glibc",
  "aarch64-unknown-linux-gnu": "@deno/linux-arm64-glibc",
  "x86_64-apple-darwin": "@deno/darwin-x64",
  "aarch64-apple-darwin": "@deno/darwin-arm64",
};

/** Downloads `packageName` into Deno's cache if it is absent, and returns the path of its binary. */
async function fetchDenoBinary(packageName: DenoPackageName): Promise<string> {
  const packageId = `${packageName}@${manifest.optionalDependencies[packageName]}`;
  const args = ["info", "--json", "--no-config", "--node-modules-dir=none", `npm:${packageId}`];
  const { npmPackages } = JSON.parse(new TextDecoder().decode(await runBuildStep(Deno.execPath(), args)));
  return `${npmPackages[packageId].localPath}/deno`;
}

/** Returns a gzipped tar archive that contains each of `paths` under its base name, with mode 0700. */
async function createArchive(paths: string[]): Promise<Uint8Array<ArrayBuffer>> {
  const stagingDirectory = await Deno.makeTempDir();
  try {
    for (const path of paths) {
      await Deno.copyFile(path, `${stagingDirectory}/${basename(path)}`);
      await Deno.chmod(`${stagingDirectory}/${basename(path)}`, 0o700);
    }
    const names = paths.map((path) => basename(path));
    return new Uint8Array(await runBuildStep("tar", ["-czf", "-", "-C", stagingDirectory, ...names]));
  } finally {
    await Deno.remove(stagingDirectory, { recursive: true });
  }
}

const { target } = parseArgs({ options: { target: { type: "string", default: Deno.build.target } } }).values;
if (!Object.hasOwn(DENO_PACKAGES, target)) {
  console.error(`unsupported --target ${target}; expected one of ${Object.keys(DENO_PACKAGES).join(", ")}`);
  Deno.exit(2);
}

const denoPath = await fetchDenoBinary(DENO_PACKAGES[target]);
const [denoBytes, bundleBytes] = [await Deno.readFile(denoPath), await Deno.readFile(BUNDLE)];
const contentHash = createHash("sha256").update(denoBytes).update(bundleBytes).digest("hex");
const template = createLauncherScript("one_file");
const script = template
  .replaceAll("@BUILD_ID@", `${manifest.version}-${contentHash.slice(0, 16)}`)
  .replace("@TOTAL_BYTES@", `${denoBytes.length + bundleBytes.length}`)
  .replace("@ARCHIVE_LINE@", `${template.split("\n").length}`);
await writeExecutable(EXECUTABLE, script, await createArchive([denoPath, BUNDLE]));
console.log(`Wrote ${EXECUTABLE} for ${target}`);
