/**
 * A case is a small program with its expected values, which must hold on every device. The lists are plain modules, so
 * that they can be bundled and run where there is no test runner.
 */
import assert from "node:assert/strict";
import { compareTensors, type TargetInfo, type Tolerance } from "@core/runtime";
import { compareWithReference } from "@frontend/tracer";
import { type Device, type DType, Refusal, Tensor } from "tilewright";

export interface Case {
  readonly name: string;
  /** Throws on a wrong value. It may give a `Skip`. */
  run(device: Device): unknown;
}

/** What a case gives if its target lacks what it tests. */
export class Skip {
  readonly reason: string;

  constructor(reason: string) {
    this.reason = reason;
  }
}

export type Element = number | bigint;
/** An element's value, from its coordinates. */
export type Formula = (...coordinates: number[]) => Element;

function tabulate(shape: readonly number[], formula: Formula): Element[] {
  const values: Element[] = [];
  const visit = (coordinates: number[]): void => {
    if (coordinates.length === shape.length) values.push(formula(...coordinates));
    else for (let at = 0; at < shape[coordinates.length]; at++) visit([...coordinates, at]);
  };
  visit([]);
  return values;
}

export function tensorOf<D extends DType>(
  dtype: D,
  shape: readonly number[],
  formula: Formula,
  device: Device,
): Tensor<D> {
  return Tensor.from(dtype, shape, tabulate(shape, formula), device);
}

/** Reads a tensor's values once, and looks them up by coordinates. */
export function reader(tensor: Tensor): (...coordinates: number[]) => number {
  const values = tensor.toArray();
  return (...coordinates) => Number(values[coordinates.reduce((flat, at, axis) => flat * tensor.shape[axis] + at, 0)]);
}

export function sumOver(count: number, term: (at: number) => number): number {
  let sum = 0;
  for (let at = 0; at < count; at++) sum += term(at);
  return sum;
}

export function assertValues(actual: Tensor, expected: Formula, tolerance?: Tolerance): void {
  const { mismatches, firstMismatch: first } = compareTensors(actual, tabulate(actual.shape, expected), tolerance);
  if (!first) return;
  const detail = `at [${first.coordinates}] it is ${first.actual}, not ${first.expected}`;
  assert.fail(`${mismatches} of the ${actual.size} elements of ${actual} are wrong: ${detail}`);
}

export function assertMatchesReference(...call: Parameters<typeof compareWithReference>): void {
  for (const [output, { mismatches, firstMismatch }] of Object.entries(compareWithReference(...call)))
    assert.equal(mismatches, 0, `${mismatches} elements of ${output} are wrong: ${JSON.stringify(firstMismatch)}`);
}

/** That many blocks, or one where the target has no clusters. */
export const clusterOf = <N extends number>(blocks: N, { largestCluster }: TargetInfo): N | 1 =>
  largestCluster >= blocks ? blocks : 1;

/** For a program that a target may decline, provided that it says why. */
export function unlessRefused(cause: RegExp, run: () => void): void {
  try {
    run();
  } catch (error) {
    if (!(error instanceof Refusal && cause.test([error.reason, ...error.notes].join("\n")))) throw error;
  }
}

/** For a program that may have roles or clusters. Only a target with neither may refuse it, and must say why. */
export function withClusters({ target }: Device, run: () => unknown): Skip | undefined {
  try {
    run();
    return undefined;
  } catch (error) {
    const isLacking = error instanceof Refusal && /has no (warp roles|clusters)/.test(error.reason);
    if (!isLacking || target.largestCluster > 1) throw error;
    return new Skip(error.reason);
  }
}
