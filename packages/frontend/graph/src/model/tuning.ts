/** Finds the fastest of the library's tilings for one of a model's kernels, on made-up values, and stores it. */
import { i64, isFloat, Refusal, type Value } from "@core/ir";
import {
  type Configuration,
  checkWords,
  compareTensors,
  type Device,
  type Executable,
  StandIns,
  search,
  Tensor,
  type TuningKey,
  TuningStore,
} from "@core/runtime";
import { arrayType } from "../dialect/types.ts";
import { bytesOf, tensorsFor } from "../lowering/kernel-argument.ts";
import type { Step } from "./plan.ts";

const keyOf = ({ tuningKey }: Step, device: Device): TuningKey => ({
  kernel: "model",
  source: tuningKey,
  card: device.info?.name ?? device.name,
  bucket: {},
  facts: [],
});

export function storedTiling(step: Step, device: Device): Configuration | undefined {
  const stored = step.tilings.length > 0 ? new TuningStore().get(keyOf(step, device)) : undefined;
  return step.tilings.find((tiling) => JSON.stringify(tiling) === JSON.stringify(stored?.configuration));
}

/** A prime, so that no two rows are alike. */
const period = 65_537;

/** Floats are random, and all else is zero, which is a row of any table. */
function madeUp(buffer: Value, device: Device): Tensor {
  const { element } = arrayType(buffer);
  const [total, width] = [bytesOf(arrayType(buffer)), element.bits / 8];
  const tensor = Tensor.zeros(element, [total / width], device);
  if (!isFloat(element)) return tensor;
  using block = Tensor.random(element, [Math.min(period, tensor.size)], device, { seed: buffer.id, scale: 0.25 });
  device.copy(tensor.storage, 0, block.storage, 0, block.size * width);
  for (let done = block.size * width; done < total; done *= 2)
    device.copy(tensor.storage, done, tensor.storage, 0, Math.min(done, total - done));
  return tensor;
}

/** Made-up values may fail a check, and nobody reads these. */
const wordsFor = ({ checks }: Step, device: Device): Tensor[] =>
  checks.map(() => Tensor.zeros(i64, [checkWords.count], device));

/** The untuned kernel is the oracle, and no tiling that disagrees with it is timed. */
export async function tune(
  step: Step,
  device: Device,
  load: (tiling: Configuration) => Promise<Executable>,
): Promise<Configuration> {
  using standIns = new StandIns();
  const inputs = step.kernel.buffers.map((buffer) => madeUp(buffer, device));
  const scratch = step.written.slice(1).map((buffer) => madeUp(buffer, device));
  const words = wordsFor(step, device);
  using blank = madeUp(step.kernel.result, device);
  try {
    const output = standIns.blank(blank);
    const tensors = tensorsFor(
      step.lowered().args,
      [...inputs, output, ...scratch, ...words].map(({ storage }) => ({ storage, offset: 0 })),
    );
    standIns.reset();
    (await load({})).launch(tensors);
    const [bytes, values] = [output.toBytes(), output.toArray()];
    const [best] = await search({
      device,
      standIns,
      configurations: step.tilings,
      async compile(tiling) {
        const executable = await load(tiling);
        return { report: executable.report, run: () => executable.launch(tensors) };
      },
      findFault: () =>
        Buffer.compare(output.toBytes(), bytes) === 0 ||
        compareTensors(output, values, { rtol: 1e-2, atol: 1e-2 }).passed
          ? undefined
          : "its result is not the untuned kernel's",
    });
    if (best.outcome !== "timed") throw new Refusal(`no tiling of this product could be timed: ${best.reason}`);
    new TuningStore().put(keyOf(step, device), best);
    return best.configuration;
  } finally {
    for (const tensor of [...inputs, ...scratch, ...words]) tensor.dispose();
  }
}

const launchesTimedTogether = 10;

/** The milliseconds that a step takes by itself, on made-up values. A recording keeps the host's cost out of the figure. */
export function timeStep(step: Step, device: Device): number {
  const { kernel, written, lowered } = step;
  const { program, variant, args } = lowered();
  const executable = device.load(program, variant);
  const buffers = [...kernel.buffers, ...written]
    .map((buffer) => madeUp(buffer, device))
    .concat(wordsFor(step, device));
  const tensors = tensorsFor(
    args,
    buffers.map(({ storage }) => ({ storage, offset: 0 })),
  );
  const launch = (): void => executable.launch(tensors);
  const recording = device.capture?.(() => {
    for (let count = 0; count < launchesTimedTogether; count++) launch();
  });
  const { median } = device.time(recording?.replay ?? launch);
  for (const held of [recording, ...buffers]) held?.dispose();
  return recording ? median / launchesTimedTogether : median;
}
