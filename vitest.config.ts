import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";
import { inProject, libraryEntries } from "./packages/tilewright/bundling.ts";

/** These are short files that run for minutes. */
const slow = /test\/(cases|hip|fuzz|graphs|examples|conversions|kernel-library|checker-mutations|onnx-node)/;

/** With no timings from an earlier run, vitest starts the longest files first, and a slow one would end alone on one core. */
class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isSlow = ({ moduleId }: TestSpecification): number => Number(slow.test(moduleId));
    return (await super.sort(files)).toSorted((a, b) => isSlow(b) - isSlow(a));
  }
}

export default defineConfig({
  // By the root manifest, `tilewright` is the built package. Tests take its source, as `paths` has `tsc` and `tsx` do.
  resolve: {
    alias: [
      { find: /^tilewright\/(.*)/, replacement: inProject("packages/tilewright/src/subpaths/$1.ts") },
      { find: "tilewright", replacement: libraryEntries.index },
    ],
  },
  test: {
    include: ["{packages,native,examples,test}/**/*.test.ts"],
    globalSetup: "scripts/survey-machine.ts",
    // Tests neither read nor fill the user's own cache.
    env: { TILEWRIGHT_CACHE: inProject("node_modules/.cache/tilewright") },
    // A simulated kernel may take seconds on a busy machine. This is here to end a hang, not to judge speed.
    testTimeout: 240_000,
    // By default one core is left idle, which on two doubles the time.
    maxWorkers: "100%",
    sequence: { sequencer: SlowFirst },
  },
});
