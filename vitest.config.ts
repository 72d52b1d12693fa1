import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["{packages,native,examples,test}/**/*.test.ts"],
    globalSetup: "scripts/survey-machine.ts",
    // Tests neither read nor fill the user's own cache.
    env: { TILEWRIGHT_CACHE: fileURLToPath(new URL("node_modules/.cache/tilewright", import.meta.url)) },
    // A simulated kernel may take seconds on a busy machine. This is here to end a hang, not to judge speed.
    testTimeout: 240_000,
    // By default one core is left idle, which on two doubles the time.
    maxWorkers: "100%",
  },
});
