/** Times MiniLM on the cpu device from its file to its first result, in new processes of the built package: first-on-cpu.ts FILE */
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { summarizeTimes } from "@core/runtime";
import { inProject } from "../../packages/tilewright/bundling.ts";

const program = `
  const [library, file] = process.argv.slice(1);
  const { cpu, loadModel } = await import(library);
  const tokens = (id) => ({ data: Array(128).fill(id), shape: [1, 128] });
  const start = performance.now();
  const model = await loadModel(file, { device: cpu });
  await model.run({ input_ids: tokens(2000), attention_mask: tokens(1), token_type_ids: tokens(0) });
  console.log(performance.now() - start);`;

const args = [
  "--input-type=module",
  "-e",
  program,
  inProject("packages/tilewright/dist/index.mjs"),
  resolve(process.argv[2]),
];

/** With an empty cache, and then with what that has left in it. */
function twice(): number[] {
  const folder = mkdtempSync(join(tmpdir(), "tilewright-"));
  const env = { ...process.env, TILEWRIGHT_CACHE: folder };
  try {
    return [0, 1].map(() => Number(execFileSync(process.execPath, args, { env, encoding: "utf8" })));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const rounds = Array.from({ length: 7 }, twice);
for (const [at, cache] of ["an empty", "a full"].entries()) {
  const { median, fastest, slowest } = summarizeTimes(rounds.map((round) => round[at]));
  console.log(`with ${cache} cache: ${median.toFixed(0)} ms (${fastest.toFixed(0)} to ${slowest.toFixed(0)})`);
}
