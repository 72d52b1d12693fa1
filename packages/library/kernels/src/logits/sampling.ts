/** Top-p sampling, among all of a row or among its k greatest. Nothing is sorted: a search finds the least weight that is kept. */
import { f16, f32, i32 } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import type { HostArray, Tile, Traced, View } from "@frontend/tracer";
import { fitted } from "../extents.ts";
import { factory } from "../factory.ts";
import { elementsOf, scattered, sumOver, tabulate } from "../reference.ts";
import { type Logit, type LogitOptions, logitFields } from "./options.ts";
import { maximaOf, ranked, selectGreatest, type TopOptions, topFields } from "./top-k.ts";

type Settings<Each> = Readonly<Record<"temperatures" | "shares" | "draws", Each>>;

/** The bits of a weight from 0 to 1 are an integer below 2³⁰ that orders as it does. Each pass finds two of them. */
const [passes, quarters] = [15, [1, 2, 3]];

/** The position that is drawn from `row`, which is taken `step` at a time, or −1 if it has no distribution. */
function drawFrom(row: Traced, step: number, m: Tile, { temperatures, shares, draws }: Settings<View>): Tile {
  const steps = Math.ceil(row.shape[0] / step);
  const part = (at: Tile): Tile => row.tile([at], [step]).load({ fill: -Infinity }).to(f32);
  const peaks = T.fragment(f32, [step], -Infinity);
  for (const at of T.serial(steps)) peaks.set(peaks.maximum(part(at)));
  const [peak, rate] = [peaks.max(0).item(), temperatures.at(m).reciprocal()];
  const weightsOf = (at: Tile): Tile => {
    const gaps = part(at).sub(peak);
    return gaps.eq(0).select(1, gaps.mul(rate).exp());
  };
  /** For each floor, the sum of the weights whose bits are at least that. */
  function massesFrom(floors: readonly (Tile | number)[]): Tile[] {
    const sums = floors.map(() => T.fragment(f32, [step], 0));
    for (const at of T.serial(steps)) {
      const weights = weightsOf(at);
      for (const [n, sum] of sums.entries()) sum.set(sum.add(weights.bitcast(i32).ge(floors[n]).select(weights, 0)));
    }
    return sums.map((sum) => sum.sum(0).item());
  }

  const [total] = massesFrom([0]);
  const wanted = total.mul(shares.at(m));
  const [floor, mass] = [T.fragment(i32, [], 0), T.fragment(total)];
  for (const pass of T.serial(shares.at(m).lt(1).select(passes, 0))) {
    const trials = quarters.map((n) =>
      floor.add(T.constant(i32, n << (2 * passes - 2)).shiftRight(pass.mul(2).to(i32))),
    );
    for (const [n, own] of massesFrom(trials).entries()) {
      const isEnough = own.ge(wanted).and(own.gt(0));
      floor.set(isEnough.select(trials[n], floor));
      mass.set(isEnough.select(own, mass));
    }
  }

  // The last that is kept, and whose interval does not start past the target.
  const [left, chosen] = [T.fragment(mass.mul(draws.at(m))), T.fragment(i32, [step], -1)];
  for (const at of T.serial(steps))
    T.if(left.ge(0), () => {
      const weights = weightsOf(at);
      const kept = weights.bitcast(i32).ge(floor).select(weights, 0);
      const isReached = kept.gt(0).and(T.cumsum(kept, 0).sub(kept).le(left));
      chosen.set(isReached.select(T.iota([step]).add(at.mul(step)).to(i32), chosen));
      left.set(left.sub(kept.sum(0).item()));
    });
  return chosen.max(0).item();
}

type Sizes = Readonly<Record<"M" | "V", number>>;

/** `candidatesOf` gives a row's positions in the order in which their intervals lie. */
const checks = <D extends Logit>(dtype: D, candidatesOf: (logit: (v: number) => number, V: number) => number[]) => ({
  examples: [
    { M: 1, V: 9000 },
    { M: 3, V: 301 },
  ],
  inputs: ({ M, V }: Sizes, device: Device) => ({
    logits: Tensor.random(dtype, [M, V], device, { scale: 3 }),
    temperatures: Tensor.from(f32, [M], (m) => [0.9, 1.3, 0, 1][m % 4], device),
    shares: Tensor.from(f32, [M], (m) => [0.9, 1, 0.5, 0.7, 0][m % 5], device),
    draws: Tensor.from(f32, [M], (m) => scattered(m, 5), device),
  }),
  reference({ logits, ...settings }: Settings<HostArray> & { logits: HostArray }, { M, V }: Sizes) {
    const logit = elementsOf(logits);
    const [temperature, share, draw] = [settings.temperatures, settings.shares, settings.draws].map(elementsOf);
    /** The first at which the running sum passes this fraction of the whole. */
    const reach = (weights: readonly number[], fraction: number): number => {
      let left = fraction * sumOver(weights.length, (j) => weights[j]);
      const at = weights.findIndex((weight) => {
        left -= weight;
        return left < 0;
      });
      return at < 0 ? weights.length - 1 : at;
    };
    const tokens = tabulate([M], (m) => {
      const candidates = candidatesOf((v) => logit(m, v), V);
      const peak = candidates.reduce((most, v) => Math.max(most, logit(m, v)), -Infinity);
      const weights = candidates.map((v) =>
        logit(m, v) === peak ? 1 : Math.exp((logit(m, v) - peak) / temperature(m)),
      );
      const falling = weights.toSorted((a, b) => b - a);
      const floor = falling[reach(falling, share(m))];
      return candidates[
        reach(
          weights.map((weight) => (weight >= floor ? weight : 0)),
          draw(m),
        )
      ];
    });
    return { tokens };
  },
});

const parametersOf = <D extends Logit>(dtype: D) => ({
  logits: T.input(dtype, ["M", T.static("V")]),
  temperatures: T.input(f32, ["M"]),
  shares: T.input(f32, ["M"]),
  draws: T.input(f32, ["M"]),
  tokens: T.output(i32, ["M"]),
});

function makeTopP<D extends Logit = typeof f16>({ dtype = f16 as D, warps: stated }: LogitOptions<D> = {}) {
  return kernel("top_p_sampling", parametersOf(dtype), (views, { M, V }) => {
    const warps = stated ?? fitted(V / (8 * T.target.waveSize), 1, 512 / T.target.waveSize);
    for (const [m] of T.grid([M], { warps }))
      views.tokens.at(m).set(drawFrom(views.logits.at(m), 8 * warps * T.target.waveSize, m, views));
  }).withOptions({ fastMath: true, ...checks(dtype, (_, V) => [...Array(V).keys()]) });
}

/**
 * Draws a token from softmax(logits / temperature), cut to the fewest likeliest tokens whose probability reaches the row's share, and
 * those that tie with the last of them. Each draw is uniform in [0, 1).
 */
export const topPSampling = factory("topPSampling", logitFields, makeTopP);

function makeTopKSampling<D extends Logit = typeof f16>({ dtype = f16 as D, k = 50, warps }: TopOptions<D> = {}) {
  return kernel("top_k_sampling", { ...parametersOf(dtype), maxima: maximaOf(dtype, k) }, (views, sizes) =>
    selectGreatest(views, sizes, { k, warps }, (m, values, positions) => {
      const place = drawFrom(T.shared(values), fitted(k, 1, 1024), m, views);
      views.tokens.at(m).set(T.iota([k]).eq(place).select(positions, -1).max(0).item());
    }),
  ).withOptions({ fastMath: true, earlyLaunch: true, ...checks(dtype, (logit, V) => ranked(logit, V).slice(0, k)) });
}

/** The same among each row's k greatest. */
export const topKSampling = factory("topKSampling", topFields, makeTopKSampling);
