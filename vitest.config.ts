import { defaultExclude, defineConfig, type ViteUserConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";
import { inProject, libraryEntries } from "./packages/tilewright/bundling.ts";

/** `npm test`: the tests of one file or one pass, a sample of the rest, and the manual. They download nothing. */
const quick = ["{packages,native,examples}/**/*.test.ts", "test/{passes,smoke,manual}/**/*.test.ts"];

/** These are short files that run for minutes. */
const longest = /test\/(cases|hip|fuzz|graphs|examples|conversions|kernel-library|checker-mutations|onnx-node)/;

/** With no timings from an earlier run, vitest starts the longest files first, and a slow one would end alone on one core. */
class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isSlow = ({ moduleId }: TestSpecification): number => Number(longest.test(moduleId));
    return (await super.sort(files)).toSorted((a, b) => isSlow(b) - isSlow(a));
  }
}

const project = (name: string, include: string[], exclude: string[] = []): ViteUserConfig => ({
  // By the root manifest, `tilewright` is the built package. Tests take its source, as `paths` has `tsc` and `tsx` do.
  resolve: {
    alias: [
      { find: /^tilewright\/(.*)/, replacement: inProject("packages/tilewright/src/subpaths/$1.ts") },
      { find: "tilewright", replacement: libraryEntries.index },
    ],
  },
  test: {
    name,
    include,
    exclude: [...defaultExclude, ...exclude],
    // Tests neither read nor fill the user's own cache.
    env: { TILEWRIGHT_CACHE: inProject("node_modules/.cache/tilewright") },
    // A simulated kernel may take seconds on a busy machine. This is here to end a hang, not to judge speed.
    testTimeout: 240_000,
  },
});

export default defineConfig({
  test: {
    projects: [project("quick", quick), project("slow", ["test/**/*.test.ts"], quick)],
    globalSetup: "scripts/survey-machine.ts",
    // By default one core is left idle, which on two doubles the time.
    maxWorkers: "100%",
    sequence: { sequencer: SlowFirst },
  },
});
