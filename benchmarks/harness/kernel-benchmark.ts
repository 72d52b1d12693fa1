/** Times a kernel against its peer, once for each option set, and only if its result is right. */
import { summarizeTimes } from "@core/runtime";
import { type Device, Refusal } from "tilewright";
import { floorOf } from "../../packages/tilewright/src/floor.ts";
import type { Workload } from "../peers/peer.ts";
import type { Failure, OptionSet, Row } from "../report/rows.ts";
import { alternate, type Bench, type Benchmark } from "./benchmark.ts";
import type { Built, Problem } from "./problem.ts";
import { resourcesOf } from "./resources.ts";
import { sampledError } from "./sampling.ts";

export interface KernelCase {
  readonly group: string;
  /** Within the group. */
  readonly name: string;
  readonly flops: number;
  /** The width of the products' factors: 16 by default. */
  readonly bits?: 8 | 16;
  readonly peer: string;
  readonly workload: Workload;
  /** The greatest ‖error‖ / ‖expected‖ of a row. */
  readonly tolerance: number;
  pose(device: Device): Problem;
}

const timing = { runs: 20, warmups: 3 };

const median = (samples: readonly number[]): number => summarizeTimes(samples).median;

function noiseOf(ours: readonly number[], theirs: readonly number[]): number {
  const speeds = Array.from({ length: ours.length / timing.runs }, (_, round) => {
    const span = [round * timing.runs, (round + 1) * timing.runs];
    return median(theirs.slice(...span)) / median(ours.slice(...span));
  });
  return (Math.max(...speeds) - Math.min(...speeds)) / 2 / median(speeds);
}

type Entrant = Built & { readonly options: OptionSet };

export function kernelBenchmark(subject: KernelCase): Benchmark {
  const { group, flops, bits = 16, workload, tolerance } = subject;
  const name = `${group} ${subject.name}`;

  async function qualify(problem: Problem, options: OptionSet): Promise<Entrant | Failure> {
    try {
      const built = await problem.build(options);
      const error = sampledError(problem, built.run);
      if (error <= tolerance) return { ...built, options };
      return { name, options, failure: `wrong: a row's relative error is ${error.toPrecision(2)}` };
    } catch (error) {
      if (error instanceof Refusal) return { name, options, failure: `refused: ${error.reason}` };
      throw error;
    }
  }

  async function race({ tensors }: Problem, entrants: readonly Entrant[], bench: Bench): Promise<Row[]> {
    const { device, peer, flush, rounds } = bench;
    const note = await peer.ask("prepare", workload);
    const ourSides = entrants.map((entrant) => () => device.time(entrant.run, { ...timing, flush }).samples);
    const [theirs, ...ours] = await alternate([() => peer.ask("time", timing), ...ourSides], rounds);
    const bytes = tensors.reduce((sum, { size, dtype }) => sum + (size * dtype.bits) / 8, 0);
    const floor = floorOf({ bytes, flops, bits }, device.info?.name);
    return entrants.map(({ options, report }, at) => ({
      ...{ name, options, peer: subject.peer, note, flops, floor },
      ...{ ours: median(ours[at]), theirs: median(theirs), noise: noiseOf(ours[at], theirs) },
      ...{ resources: resourcesOf(report, device.target), report },
    }));
  }

  async function run(bench: Bench): Promise<Row[]> {
    const problem = subject.pose(bench.device);
    try {
      const outcomes: (Entrant | Failure)[] = [];
      for (const options of bench.optionSets) outcomes.push(await qualify(problem, options));
      const entrants = outcomes.filter((outcome) => "run" in outcome);
      const measured = entrants.length > 0 ? await race(problem, entrants, bench) : [];
      return [...measured, ...outcomes.filter((outcome) => "failure" in outcome)];
    } finally {
      for (const tensor of problem.tensors) tensor.dispose();
    }
  }

  const compile: Benchmark["compile"] = async (device, options) => (await subject.pose(device).build(options)).report;
  return { name, group, workload, compile, run };
}
