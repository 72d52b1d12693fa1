import { f32 } from "@core/ir";
import { T } from "@frontend/tile-dsl";
import type { Tile, Traced, View } from "@frontend/tracer";

/** A row's peak starts here and not at −∞, so that scores of −∞ weigh nothing and make no NaN. */
export const leastFloat = -3.4028234663852886e38;

/** How far a row's scores may pass its peak before that follows, as a power of 2. Weights of 256 are safe in f16. */
const slack = 8;

/** sum · decay + weights · values. Most decays are 1. */
export const accumulated = (sum: Tile, decay: Tile, weights: Traced, values: View): Tile =>
  T.gemm(weights, values, { add: decay.ne(1).select(sum.mul(decay), sum) });

/**
 * softmax(scale · scores) · values, a block of keys at a time. A row's accumulators are rescaled whenever its peak rises. Any peak
 * gives the same quotient, so it rises only when it must, and most steps rescale nothing.
 */
export class RunningSoftmax {
  readonly #peak: View;
  readonly #total: View;
  readonly #sum: View;
  /** The factors before and after the peak is subtracted. Their product is the scale, for a base of 2. */
  readonly #early: number;
  readonly #late: number;

  /** Scaling early saves an instruction a score, but needs scores that are moderate, and so no additive mask. */
  constructor([rows, width]: readonly number[], scale: number, areModerate = true) {
    this.#peak = T.fragment(f32, [rows, 1], leastFloat).named("peak");
    this.#total = T.fragment(f32, [rows, 1], 0).named("total");
    this.#sum = T.fragment(f32, [rows, width], 0).named("sum");
    [this.#early, this.#late] = areModerate ? [scale * Math.LOG2E, 1] : [1, scale * Math.LOG2E];
  }

  /** `passOn` serves one who sums other columns of the values. */
  add(scores: Traced, values: View, passOn?: (weights: Tile, decay: Tile) => void): void {
    const [early, late] = [this.#early, this.#late];
    const [top, sum] = [scores.max(1).mul(early), this.#sum.load()];
    const next = top
      .sub(this.#peak)
      .gt(slack / late)
      .select(top, this.#peak);
    const weights = (early === 1 ? scores.sub(next).mul(late) : scores.fma(early, next.neg())).exp2();
    const decay = this.#peak.sub(next).mul(late).exp2();
    this.#total.set(this.#total.fma(decay, weights.sum(1)));
    const rounded = weights.to(values.dtype);
    passOn?.(rounded, decay);
    this.#sum.set(accumulated(sum, decay, rounded, values));
    this.#peak.set(next);
  }

  /** NaN for a row that saw no key. */
  get mean(): Tile {
    return this.#sum.mul(this.#total.reciprocal());
  }

  /** Zero for a row that saw no key. */
  get meanOrZero(): Tile {
    return this.#sum.mul(this.shareOrZero);
  }

  /** What turns a sum into that mean. */
  get shareOrZero(): Tile {
    return this.#total.eq(0).select(0, this.#total.reciprocal());
  }

  get hasWeight(): Tile {
    return this.#total.gt(0);
  }

  /** The weighted sum, the total weight, and the peak that both are relative to, which is in the scores' units unless those are moderate. */
  get state(): Tile[] {
    return [this.#sum, this.#total, this.#peak].map((part) => part.load());
  }

  /** log Σ exp(scale · score) */
  get logTotal(): Tile {
    return this.#peak.fma(this.#late, this.#total.log2()).mul(Math.LN2);
  }
}
