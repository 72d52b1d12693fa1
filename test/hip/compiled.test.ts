/** The simulator never reads the printed C++, so it must at least get through a compiler, for every AMD target. */
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { hipTargetNames } from "@backend/hip";
import type { GeneratedProgram } from "@core/runtime";
import type { Kernel } from "tilewright";
import * as kernels from "tilewright/kernels";
import { describe, expect, test } from "vitest";
import { type ModelFile, openModel } from "../../packages/tilewright/src/cli/model-file.ts";
import { graphOf } from "../../packages/tilewright/src/cli/model-inputs.ts";
import { suite } from "../cases/suite.ts";
import { inProject } from "../command/workspace.ts";
import { examples, needsHopper, staticOf, tracedSizes } from "../examples.ts";
import { cannotCompile, compileFor } from "./llvm.ts";
import { sampling } from "./products.ts";
import { programOf, programsOfCase, programsOfModel } from "./programs.ts";

const models = inProject("../shared/models");

/** No other example needs scratch memory. */
const spilling = ["chunkScan on gfx1100"];

const cases = Object.entries(suite).flatMap(([list, all]) => all.map((each) => ({ list, ...each })));

/** A compiler takes longer to start than over most kernels. So they share a file, in which macros keep their names apart. */
function joined(programs: readonly GeneratedProgram[]): GeneratedProgram {
  const parts = programs.map(({ source, plan }, at) => {
    const names = ["tilewright", ...plan.kernels.map(({ name }) => name)];
    const lines = (line: (name: string) => string): string => names.map(line).join("\n");
    return `${lines((name) => `#define ${name} ${name}_in_${at}`)}\n${source}${lines((name) => `#undef ${name}`)}`;
  });
  return { ...programs[0], source: parts.join("\n") };
}

/** Gives each kernel's scratch memory. */
async function compileAll(programs: readonly GeneratedProgram[], arch: string): Promise<number[]> {
  const distinct = [...new Map(programs.map((program) => [program.source, program])).values()];
  const files = [false, true]
    .map((isFast) => distinct.filter(({ fastMath = false }) => fastMath === isFast))
    .filter(({ length }) => length > 0);
  const compiled = await Promise.all(files.map((file) => compileFor(joined(file), arch)));
  const resources = compiled.flatMap((each) => [...each.kernels.values()]);
  expect(compiled.map(({ log }) => log).join("")).toBe("");
  expect(resources).toHaveLength(distinct.flatMap(({ plan }) => plan.kernels).length);
  return resources.map(({ scratchBytes }) => scratchBytes);
}

for (const [turn, arch] of hipTargetNames.entries()) {
  describe.skipIf(cannotCompile(arch))(`for ${arch}`, () => {
    test.each(examples.filter(({ name }) => !needsHopper.includes(name)))("$name", async ({ name, example }) => {
      // Every target takes the first sizes, and they take turns at the others.
      const own = tracedSizes(example).filter(
        (_, at) => at === 0 || (at + turn) % Math.min(sampling, hipTargetNames.length) === 0,
      );
      const programs = own.map((sizes) => programOf(example, arch, sizes));
      const scratch = Math.max(...(await compileAll(programs, arch)));
      if (!spilling.includes(`${name} on ${arch}`)) expect(scratch).toBe(0);
    });

    const library = Object.entries(kernels).filter((_, at) => (at + turn) % Math.min(sampling, 2) === 0);
    test.each(library)("%s of the library", async (_, make) => {
      const kernel = make() as unknown as Kernel;
      await compileAll([programOf(kernel, arch, staticOf(kernel, kernel.options.examples?.[0] ?? {}))], arch);
    });

    // The models bring every target the kernels that graphs use, and their cases bring one target all of their types.
    const own = cases.filter(
      ({ list }, at) => (list === "library" && arch === "gfx942") || (at + turn) % sampling === 0,
    );
    test.each(own)("$list: $name", async ({ run }) => {
      await compileAll(await programsOfCase(run, arch), arch);
    });

    describe.skipIf(!existsSync(models))("the models in ../shared/models", () => {
      const seen = new Set<string>();
      test.each(existsSync(models) ? readdirSync(models) : [])("%s", async (name) => {
        const file = (await openModel(join(models, name))) as ModelFile;
        await compileAll(programsOfModel(graphOf(file, {}), arch, seen), arch);
      });

      test("bert with fp16, whose roundings are checked", async () => {
        const file = (await openModel(join(models, "bert"))) as ModelFile;
        const programs = programsOfModel(graphOf(file, {}), arch, new Set(), { fp16: true });
        expect(programs.some(({ source }) => source.includes("holds_infinity"))).toBe(true);
        await compileAll(programs, arch);
      });
    });
  });
}
