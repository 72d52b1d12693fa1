/** Times each model with free sizes against the same file with fixed ones, both in fp16. README.md says how to use it. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { cudaDevice } from "@backend/cuda";
import { summarizeTimes } from "@core/runtime";
import { cpu, type LoadOptions, loadModel, readNpy } from "tilewright";
import { alternate } from "../harness/benchmark.ts";
import { modelTolerance, relativeError } from "../harness/relative-error.ts";
import { Peer } from "../peers/peer.ts";
import type { Row } from "../report/rows.ts";
import { formatRow, heading } from "../report/table.ts";
import { chosenModels, wallTimes } from "./cases.ts";

const device = cudaDevice();

async function sideOf(folder: string, sizes: LoadOptions["sizes"]) {
  const model = await loadModel(join(folder, "model.onnx"), { device, fp16: true, sizes });
  const x = readNpy(join(folder, "x.npy"), device);
  const outputs = await model.run({ x });
  const error = relativeError(outputs.y, readNpy(join(folder, "y.npy"), cpu));
  if (!(error <= modelTolerance)) throw new Error(`wrong: the relative error is ${error.toPrecision(2)}`);
  return { model, queue: await model.prepare({ x }, { outputs }), report: await model.report({ x }) };
}

async function race(name: string, sides: readonly Awaited<ReturnType<typeof sideOf>>[]): Promise<Row> {
  const turns = sides.map(
    ({ queue }) =>
      () =>
        wallTimes(queue, device),
  );
  const [theirs, ours] = (await alternate(turns, 5)).map((side) => summarizeTimes(side).median);
  const [fixed, free] = sides.map(({ report }) => report.kernels.length);
  for (const { model } of sides) model.dispose();
  return {
    name,
    peer: "fixed sizes",
    ours,
    theirs,
    report: sides[1].report,
    note: `${free} launches against ${fixed}`,
  };
}

const entries = chosenModels().map((each) => ({ ...each, folder: mkdtempSync(join(tmpdir(), "tilewright-")) }));
try {
  // Nothing is timed until every model has been exported and compiled.
  const prepared = await Promise.allSettled(
    entries.map(async ({ model, batch, size, folder }) => {
      const peer = new Peer("model_peer.py");
      await peer.ask("export_free", { model, batch, size, folder }).finally(() => peer.close());
      return [await sideOf(folder, "fixed"), await sideOf(folder, undefined)];
    }),
  );
  console.log(`${device.info.name}\n${heading}`);
  for (const [at, sides] of prepared.entries()) {
    const { name } = entries[at];
    console.log(
      formatRow(sides.status === "fulfilled" ? await race(name, sides.value) : { name, failure: sides.reason.message }),
    );
    if (sides.status === "rejected") process.exitCode = 1;
  }
} finally {
  for (const { folder } of entries) rmSync(folder, { recursive: true });
}
