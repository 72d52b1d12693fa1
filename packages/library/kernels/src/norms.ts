/** Norms along the last axis. A block holds its rows in registers, so memory is read once. */
import { f16, f32 } from "@core/ir";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { type HostArray, option, type Tile, type View } from "@frontend/tracer";
import { fitted } from "./extents.ts";
import { factory } from "./factory.ts";
import { type Half, type HalfOptions, roundings } from "./halves.ts";
import { elementsOf, sumOver, tabulate } from "./reference.ts";

export interface NormOptions<D extends Half> extends HalfOptions<D> {
  /** What is added to the mean square, 1e-5 by default. */
  readonly epsilon?: number;
  readonly rows?: number;
  readonly warps?: number;
}

const fields = { epsilon: option.nonnegative, rows: option.count, warps: option.count };

const longestRow = 32768;

function normalise(
  { x, y, weight, bias }: Record<"x" | "y" | "weight", View> & { bias?: View },
  M: Tile,
  N: number,
  options: NormOptions<Half>,
): void {
  if (N === 0) return;
  const width = fitted(N, 1, longestRow);
  const {
    epsilon = 1e-5,
    rows = Math.max(1, 2048 / width),
    warps = fitted(width / (32 * T.target.waveSize), 4, 512 / T.target.waveSize),
  } = options;
  T.require(N <= longestRow, `a row has at most ${longestRow} elements`);
  for (const [m] of T.grid([M.ceilDiv(rows)], { warps })) {
    const given = x.tile([m, 0], [rows, N]).to(f32);
    const centred = bias ? given.sub(given.sum(1).div(N)) : given;
    const scaled = centred.mul(centred.mul(centred).sum(1).div(N).add(epsilon).rsqrt()).mul(weight);
    y.tile([m, 0], [rows, N]).set(bias ? scaled.add(bias) : scaled);
  }
}

type Inputs = Readonly<Record<"x" | "weight", HostArray> & { bias?: HostArray }>;

const checks = (dtype: Half, epsilon = 1e-5) => ({
  examples: [
    { M: 3, N: 4096 },
    { M: 21, N: 197 },
  ],
  tolerance: roundings(2, dtype),
  reference({ x, weight, bias }: Inputs, { M, N }: Readonly<Record<"M" | "N", number>>) {
    const at = elementsOf(x);
    const means = tabulate([M], (m) => (bias ? sumOver(N, (n) => at(m, n)) / N : 0));
    const spreads = tabulate([M], (m) => Math.sqrt(sumOver(N, (n) => (at(m, n) - means[m]) ** 2) / N + epsilon));
    return {
      y: tabulate(
        [M, N],
        (m, n) => ((at(m, n) - means[m]) / spreads[m]) * Number(weight.values[n]) + Number(bias?.values[n] ?? 0),
      ),
    };
  },
});

const parametersOf = <D extends Half>(dtype: D) => ({
  x: T.input(dtype, ["M", T.static("N")]),
  weight: T.input(dtype, ["N"]),
  y: T.output(dtype, ["M", "N"]),
});

/** y = x / √(mean(x²) + epsilon) · weight */
export const rmsNorm = factory("rmsNorm", fields, <D extends Half = typeof f16>(options: NormOptions<D> = {}) => {
  const { dtype = f16 as D, epsilon } = options;
  return kernel(
    "rms_norm",
    parametersOf(dtype),
    (views, { M, N }) => normalise(views, M, N, options),
    checks(dtype, epsilon),
  );
});

/** The same of x − mean(x), plus a bias. */
export const layerNorm = factory("layerNorm", fields, <D extends Half = typeof f16>(options: NormOptions<D> = {}) => {
  const { dtype = f16 as D, epsilon } = options;
  const parameters = { ...parametersOf(dtype), bias: T.input(dtype, ["N"]) };
  return kernel("layer_norm", parameters, (views, { M, N }) => normalise(views, M, N, options), checks(dtype, epsilon));
});
