/**
 * Packs what runs on a GPU machine that has only Node into one folder. benchmarks/README.md says how to use it.
 *
 *   tsx scripts/bundle.ts FOLDER
 */
import { execFileSync } from "node:child_process";
import { copyFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { bundle, bundleCommand, forNode, inProject } from "../packages/tilewright/bundling.ts";

const [folder] = process.argv.slice(2);
if (!folder) throw new Error("usage: tsx scripts/bundle.ts FOLDER");

// An addon that is older than its source would only fail on the other machine.
execFileSync("npm", ["run", "--silent", "build"], { cwd: inProject("native"), stdio: "inherit" });
await bundle(
  {
    cases: inProject("test/cases/run.ts"),
    fuzz: inProject("test/fuzz/run.ts"),
    endurance: inProject("test/endurance/run.ts"),
    benchmark: inProject("benchmarks/main.ts"),
    models: inProject("benchmarks/models/models.ts"),
    architectures: inProject("benchmarks/models/architectures.ts"),
    "free-sizes": inProject("benchmarks/models/free-sizes.ts"),
    service: inProject("benchmarks/models/service.ts"),
    decoding: inProject("benchmarks/models/decoding.ts"),
    quantised: inProject("benchmarks/models/quantised.ts"),
    "on-cpu": inProject("benchmarks/models/on-cpu.ts"),
    "first-result": inProject("benchmarks/models/first-result.ts"),
  },
  folder,
);
for (const file of readdirSync(inProject("benchmarks/peers")).filter((name) => name.endsWith(".py")))
  copyFileSync(inProject(`benchmarks/peers/${file}`), join(folder, file));
await bundleCommand(join(folder, "command"));
await build({
  ...forNode,
  entryPoints: [inProject("examples/*.ts"), inProject("examples/block/*.ts")],
  outdir: join(folder, "examples"),
  packages: "external",
  external: ["tilewright"],
});
