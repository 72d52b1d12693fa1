/** How long the built command takes to answer `--help`, beside Node with nothing to do. It needs no GPU. */
import { execFileSync } from "node:child_process";
import { summarizeTimes } from "@core/runtime";
import { inProject } from "../packages/tilewright/bundling.ts";

const subjects = {
  "node -e 0": ["-e", "0"],
  "tilewright --help": [inProject("packages/tilewright/bin/tilewright.js"), "--help"],
};

function millisecondsFor(args: readonly string[]): number {
  const start = performance.now();
  execFileSync(process.execPath, args);
  return performance.now() - start;
}

// They take turns, so that a busy moment costs both alike.
const rounds = Array.from({ length: 41 }, () => Object.values(subjects).map(millisecondsFor));
for (const [at, name] of Object.keys(subjects).entries()) {
  const { median, fastest } = summarizeTimes(rounds.map((round) => round[at]));
  console.log(`${name}: ${median.toFixed(0)} ms, and ${fastest.toFixed(0)} ms at best`);
}
