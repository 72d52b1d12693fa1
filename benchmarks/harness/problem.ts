/** A kernel's arguments on a device, with the means to check what it makes of them. */
import { type Report, Tensor } from "tilewright";
import type { OptionSet } from "../report/rows.ts";

export interface Check {
  /** Contiguous. */
  readonly output: Tensor;
  /** One row in float64, by column. `coordinates` are those of every axis but the last. */
  expectedRow(coordinates: readonly number[]): (column: number) => number;
  /** Some rows are zero, or too small for their type to hold well. Their errors are measured against a usual row. */
  readonly hasFaintRows?: boolean;
}

export interface Built {
  readonly report: Report;
  run(): void;
}

export interface Problem {
  /** Each must be read or written once, which gives the floor in bytes. */
  readonly tensors: readonly Tensor[];
  readonly checks: readonly Check[];
  /** Compiles, and leaves the arguments as the checks expect them. */
  build(options: OptionSet): Promise<Built>;
}

interface Runnable<Args> {
  (args: Args): unknown;
  executableAsync(args: Args): Promise<{ readonly report: Report }>;
}

export type Factory<Args> = (options: OptionSet) => Runnable<Args>;

/** Makes one kernel for each set of options, so that cases which differ only in size share what it has compiled. */
export function shared<Made>(factory: (options: OptionSet) => Made): (options: OptionSet) => Made {
  const made = new Map<string, Made>();
  return (options) => {
    const key = JSON.stringify(options);
    const kernel = made.get(key) ?? factory(options);
    made.set(key, kernel);
    return kernel;
  };
}

export function problem<Args extends object>(factory: Factory<NoInfer<Args>>, args: Args, ...checks: Check[]): Problem {
  return {
    tensors: Object.values(args).filter((value) => value instanceof Tensor),
    checks,
    async build(options) {
      const kernel = factory(options);
      return { report: (await kernel.executableAsync(args)).report, run: () => kernel(args) };
    },
  };
}

/** The check of a matrix whose elements share no work. */
export const byElement = (output: Tensor, expected: (row: number, column: number) => number): Check => ({
  output,
  expectedRow:
    ([row]) =>
    (column) =>
      expected(row, column),
});
