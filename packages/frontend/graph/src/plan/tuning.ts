/** Finds the fastest of the library's tilings for one of a model's kernels, on made-up values, and stores it. */
import { i64, isFloat, Refusal, u8, Value } from "@core/ir";
import {
  type Configuration,
  checkWords,
  compareTensors,
  type Device,
  StandIns,
  search,
  Tensor,
  type TuningKey,
  TuningStore,
} from "@core/runtime";
import { arrayType } from "../dialect/types.ts";
import { bytesOf } from "../lowering/kernel-argument.ts";
import { SizeValues } from "../sizes/scope.ts";
import type { Build } from "./blueprint.ts";
import { argumentsAt, type Place } from "./places.ts";
import type { Step } from "./plan.ts";

type Card = Pick<Device, "name" | "info">;

const keyOf = ({ tuningKey }: Step, sizes: SizeValues, device: Card): TuningKey => ({
  kernel: "model",
  source: sizes.writtenOut(tuningKey),
  card: device.info?.name ?? device.name,
  bucket: {},
  facts: [],
});

export function storedTiling(step: Step, sizes: SizeValues, device: Card): Configuration | undefined {
  const stored = step.tilings.length > 0 ? new TuningStore().get(keyOf(step, sizes, device)) : undefined;
  return step.tilings.find((tiling) => JSON.stringify(tiling) === JSON.stringify(stored?.configuration));
}

/** A prime, so that no two rows are alike. */
const period = 65_537;

/** Floats are random, and all else is zero, which is a row of any table. */
function madeUp(buffer: Value, sizes: SizeValues, device: Device): Tensor {
  const { element } = arrayType(buffer);
  const [total, width] = [sizes.of(bytesOf(arrayType(buffer))), element.bits / 8];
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

const placesOf =
  (tensors: readonly Tensor[]) =>
  (slot: number): Place => ({ storage: tensors[slot].storage, offset: 0 });

/** The untuned kernel is the oracle, and no tiling that disagrees with it is timed. */
async function tune(
  step: Step,
  sizes: SizeValues,
  device: Device,
  load: (tiling: Configuration) => Promise<Build>,
): Promise<Configuration> {
  using standIns = new StandIns();
  const inputs = step.kernel.buffers.map((buffer) => madeUp(buffer, sizes, device));
  const words = wordsFor(step, device);
  const held = [...inputs, ...words];
  using blank = madeUp(step.kernel.result, sizes, device);
  try {
    const output = standIns.blank(blank);
    const launcherOf = (build: Build): (() => void) => {
      const scratch = build.scratch === undefined ? [] : [Tensor.empty(u8, [sizes.of(build.scratch)], device)];
      held.push(...scratch);
      const args = argumentsAt(build, sizes.of)(placesOf([...inputs, output, ...scratch, ...words]));
      return () => build.executable.launch(args);
    };
    standIns.reset();
    launcherOf(await load({}))();
    const [bytes, values] = [output.toBytes(), output.toArray()];
    const [best] = await search({
      device,
      standIns,
      configurations: step.tilings,
      async compile(tiling) {
        const build = await load(tiling);
        return { report: build.executable.report, run: launcherOf(build) };
      },
      findFault: () =>
        Buffer.compare(output.toBytes(), bytes) === 0 ||
        compareTensors(output, values, { rtol: 1e-2, atol: 1e-2 }).passed
          ? undefined
          : "its result is not the untuned kernel's",
    });
    if (best.outcome !== "timed") throw new Refusal(`no tiling of this product could be timed: ${best.reason}`);
    new TuningStore().put(keyOf(step, sizes, device), best);
    return best.configuration;
  } finally {
    for (const tensor of held) tensor.dispose();
  }
}

/** One search runs at a time, since each holds a kernel's buffers. */
export function tunerOn(
  device: Device,
): (step: Step, sizes: SizeValues, build: Parameters<typeof tune>[3]) => Promise<Configuration> {
  let last: Promise<unknown> = Promise.resolve();
  return (step, sizes, build) => {
    const found = last.then(() => tune(step, sizes, device, build));
    last = found.catch(() => {});
    return found;
  };
}

const launchesTimedTogether = 10;

/** The milliseconds that a step takes by itself, on made-up values. A recording keeps the host's cost out of the figure. */
export function timeStep(step: Step, device: Device): number {
  const { kernel, written, lower } = step;
  const lowered = lower();
  const executable = device.load(lowered.program, lowered.variant);
  const buffers = [...kernel.buffers, ...written, ...lowered.scratch.map((type) => new Value(kernel, type))]
    .map((buffer) => madeUp(buffer, SizeValues.none, device))
    .concat(wordsFor(step, device));
  const tensors = argumentsAt(lowered, SizeValues.none.of)(placesOf(buffers));
  const launch = (): void => executable.launch(tensors);
  const recording = device.capture?.(() => {
    for (let count = 0; count < launchesTimedTogether; count++) launch();
  });
  const { median } = device.time(recording?.replay ?? launch);
  for (const held of [recording, ...buffers]) held?.dispose();
  return recording ? median / launchesTimedTogether : median;
}
