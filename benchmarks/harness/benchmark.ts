import type { Target } from "@dialect/gpu-layout";
import type { Device, Report } from "tilewright";
import type { Peer, Workload } from "../peers/peer.ts";
import type { OptionSet, Row } from "../report/rows.ts";

/** What every benchmark runs on. */
export interface Bench {
  readonly device: Device & { readonly target: Target };
  readonly peer: Pick<Peer, "ask">;
  /** Queues work that empties the L2 cache. */
  readonly flush: () => void;
  /** How often each side has its turn. */
  readonly rounds: number;
  readonly optionSets: readonly OptionSet[];
}

export interface Compilable {
  readonly name: string;
  readonly group?: string;
  /** Compiles its kernels, and launches none of them. */
  compile?(device: Device, options: OptionSet): Promise<Report>;
}

export interface Benchmark extends Compilable {
  /** What the peer will run. */
  readonly workload?: Workload;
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
