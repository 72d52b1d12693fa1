/** The parts of a random node. */
import { integerLimits } from "@core/ir";
import { elementCount } from "@core/runtime";
import { type DType, f32, i32, i64 } from "tilewright";
import { type Attributes, type Sample, sample } from "../../packages/frontend/graph/src/onnx/encoder.fixture.ts";
import type { Dice } from "./dice.ts";

export interface Node {
  readonly inputs: readonly (Sample | undefined)[];
  readonly outputs?: readonly string[];
  readonly attributes?: Partial<Attributes>;
  readonly opset?: number;
  /** Where it rounds to codes, one may fall on either side of a tie. */
  readonly atol?: number;
}

/** By the operator, and after a space, anything that tells two makers apart. */
export type NodeMakers = Readonly<Record<string, (drawing: Drawing) => Node>>;

type Shape = readonly number[];

export class Drawing {
  readonly dice: Dice;
  /** These become initialisers, and the others inputs. */
  readonly weights = new Set<Sample>();

  constructor(dice: Dice) {
    this.dice = dice;
  }

  of = (dtype: DType, shape: Shape, element: (at: number) => number): Sample =>
    sample(
      Array.from({ length: elementCount(shape) }, (_, at) => element(at)),
      shape,
      dtype,
    );
  real = (shape: Shape, low = -1, high = 1): Sample =>
    this.of(f32, shape, () => low + ((high - low) * this.dice.below(1e6)) / 1e6);
  whole = (shape: Shape, low: number, high: number, dtype: DType = i32): Sample =>
    this.of(dtype, shape, () => this.between(low, high));
  codes = (dtype: DType, shape: Shape): Sample =>
    this.whole(shape, ...(integerLimits(dtype).map(Number) as [number, number]), dtype);
  list = (...values: number[]): Sample => this.fixed(sample(values, [values.length], i64));
  scalar = (value: number, dtype: DType = i64): Sample => this.fixed(sample([value], [], dtype));
  weight = (shape: Shape, low?: number, high?: number): Sample => this.fixed(this.real(shape, low, high));
  fixed = (given: Sample): Sample => {
    this.weights.add(given);
    return given;
  };
  /** Both are included. */
  between = (low: number, high: number): number => low + this.dice.below(high - low + 1);
  pick = <T>(...choices: T[]): T => this.dice.pick(choices);
  maybe = <T>(given: T, percent = 50): T | undefined => (this.dice.chance(percent) ? given : undefined);
  bit = (): bigint => BigInt(this.dice.below(2));
}

export const texts = (values: readonly string[]) => ({ 9: values, 20: 8n });
export const floats = (values: readonly number[]) => ({ 7: values, 20: 6n });
