/** Times whole models in fp16 against the fastest way that PyTorch has of running them. README.md says how to use it. */

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { cudaDevice } from "@backend/cuda";
import { summarizeTimes } from "@core/runtime";
import { cpu, loadModel, readNpy } from "tilewright";
import { alternate } from "../harness/benchmark.ts";
import { modelTolerance, relativeError } from "../harness/relative-error.ts";
import { Peer } from "../peers/peer.ts";
import type { Row } from "../report/rows.ts";
import { formatRow, heading } from "../report/table.ts";
import { chosenModels, timing, wallTimes } from "./cases.ts";

const device = cudaDevice();

/** In a new process, with the binary cache in `folder`. The driver's own cache would flatter us. */
function timeFirstResult(folder: string): number {
  const env = { ...process.env, TILEWRIGHT_CACHE: join(folder, "cache"), CUDA_CACHE_DISABLE: "1" };
  return Number(
    execFileSync(process.execPath, [fileURLToPath(new URL("first-result.mjs", import.meta.url)), folder], { env }),
  );
}

async function race(name: string, peer: Peer, folder: string, compileTime: number): Promise<Row[]> {
  const [cold, cached] = [timeFirstResult(folder), timeFirstResult(folder)];
  process.env.TILEWRIGHT_CACHE = join(folder, "cache");
  const [model, x] = [
    await loadModel(join(folder, "model.onnx"), { device, fp16: true }),
    readNpy(join(folder, "x.npy"), device),
  ];
  const outputs = await model.run({ x });
  const error = relativeError(outputs.y, readNpy(join(folder, "y.npy"), cpu));
  if (!(error <= modelTolerance)) return [{ name, failure: `wrong: the relative error is ${error.toPrecision(2)}` }];
  const queue = await model.prepare({ x }, { outputs });
  const way = await peer.ask("choose", {});
  const ourSide = (): number[] => wallTimes(queue, device);
  const [theirs, ours] = (await alternate([() => peer.ask("time", timing), ourSide], 5)).map(
    (side) => summarizeTimes(side).median,
  );
  const report = await model.report({ x });
  model.dispose();
  return [
    { name, peer: way, ours, theirs, report, note: `${report.kernels.length} launches; error ${error.toPrecision(2)}` },
    {
      name: `${name}, first result`,
      peer: "compiled",
      ours: cold,
      theirs: compileTime,
      note: `${cached.toFixed(0)} ms when cached`,
    },
  ];
}

const entries = chosenModels().map((each) => ({
  ...each,
  peer: new Peer("model_peer.py"),
  folder: mkdtempSync(join(tmpdir(), "tilewright-")),
}));
try {
  // The peers export and compile side by side. Nothing is timed against them until all have finished.
  const compileTimes = await Promise.all(
    entries.map(({ peer, model, batch, size, folder }) => peer.ask("export", { model, batch, size, folder })),
  );
  console.log(`${device.info.name}\n${heading}`);
  for (const [at, { name, peer, folder }] of entries.entries()) {
    const rows = await race(name, peer, folder, compileTimes[at]).catch((error: Error): Row[] => [
      { name, failure: error.message },
    ]);
    for (const row of rows) console.log(formatRow(row));
    if (rows.some((row) => "failure" in row)) process.exitCode = 1;
  }
} finally {
  for (const { peer, folder } of entries) {
    peer.close();
    rmSync(folder, { recursive: true });
  }
}
