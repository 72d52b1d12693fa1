import type { CudaDevice } from "@backend/cuda";
import type { Report } from "tilewright";
import type { Peer } from "./peer.ts";

/** Options for an example's factory, laid over those of the case. */
export type OptionSet = Readonly<Record<string, unknown>>;

/** What every benchmark runs on. */
export interface Bench {
  readonly device: CudaDevice;
  readonly peer: Peer;
  /** Queues work that empties the L2 cache. */
  readonly flush: () => void;
  /** How often each side has its turn. */
  readonly rounds: number;
  readonly optionSets: readonly OptionSet[];
}

/** Times are medians, in milliseconds. */
export interface Measurement {
  readonly name: string;
  readonly peer: string;
  readonly ours: number;
  readonly theirs: number;
  readonly flops?: number;
  readonly options?: OptionSet;
  readonly report?: Report;
  readonly note?: string;
}

export interface Failure {
  readonly name: string;
  readonly options?: OptionSet;
  readonly failure: string;
}

export type Row = Measurement | Failure;

export interface Benchmark {
  readonly name: string;
  run(bench: Bench): Promise<Row[]>;
}

type Side = () => readonly number[] | Promise<readonly number[]>;

/** Gathers each side's samples. A card throttles as it warms, so the sides take turns, and each round has a new first. */
export async function alternate(sides: readonly Side[], rounds: number): Promise<number[][]> {
  const samples = sides.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const turn of sides.keys()) {
      const side = (round + turn) % sides.length;
      samples[side].push(...(await sides[side]()));
    }
  }
  return samples;
}
