/** The k greatest of a long row lie in the k chunks whose maxima are greatest. So one pass finds those, and only they are read again. */
import { f16, i32 } from "@core/ir";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { type HostArray, option, type Tile, type View } from "@frontend/tracer";
import { fitted } from "../extents.ts";
import { type Fields, factory } from "../factory.ts";
import { elementsOf, tabulate } from "../reference.ts";
import { type Logit, type LogitOptions, logitFields } from "./options.ts";

export interface TopOptions<D extends Logit> extends LogitOptions<D> {
  /** 50 by default. */
  readonly k?: number;
}

export const topFields: Fields<TopOptions<Logit>> = { ...logitFields, k: option.count };

/** A block holds at most so many maxima, and so many elements of its chosen chunks. */
const mostHeld = 16384;

const chunkFor = (k: number): number => Math.min(64, mostHeld / fitted(k, 1, 1024));

/** The scratch tensor of `selectGreatest`, for rows of V. */
export const maximaOf = <D extends Logit>(dtype: D, k: number) => T.scratch(dtype, ["M", `ceil(V/${chunkFor(k)})`]);

/** Two grids. The second has a block for each row, and ends with `finish`. */
export function selectGreatest(
  { logits, maxima }: Record<"logits" | "maxima", View>,
  { M, V }: { M: Tile; V: number },
  { k, warps = 512 / T.target.waveSize }: { k: number; warps?: number },
  finish: (m: Tile, values: Tile, positions: Tile) => void,
): void {
  const chunk = chunkFor(k);
  const [chunks, span] = [Math.ceil(V / chunk), 8192];
  T.require(k <= Math.min(V, 1024), "k is at most 1024, and at most the length of a row");
  T.require(chunks <= mostHeld, `with this k, a row has at most ${mostHeld * chunk} elements`);
  for (const [part, m] of T.grid([Math.ceil(V / span), M], { warps: 256 / T.target.waveSize })) {
    const values = T.reshape(logits.at(m).tile([part], [span]).load({ fill: -Infinity }), [span / chunk, chunk]);
    T.copy(
      values.max(1),
      maxima
        .at(m)
        .tile([part], [span / chunk])
        .expand(1),
    );
  }
  for (const [m] of T.grid([M], { warps })) {
    const [, best] = T.topK(maxima.at(m), Math.min(k, chunks));
    // In rising order, so that of equals the first still wins, and what lies past the end comes last.
    const room = fitted(best.shape[0], 1, 1024);
    const starts = T.sort(best.tile([0], [room]).load({ fill: chunks })).mul(chunk);
    const candidates = logits.at(m, starts.expand(1).add(T.iota([chunk]))).load({ fill: -Infinity });
    const [values, places] = T.topK(T.reshape(candidates, [room * chunk]), k);
    finish(m, values, T.gather(starts, places.div(chunk), 0).add(places.rem(chunk)));
  }
}

/** A row's positions by falling value. */
export const ranked = (value: (at: number) => number, length: number): number[] =>
  [...Array(length).keys()].sort((a, b) => value(b) - value(a));

function makeTopK<D extends Logit = typeof f16>({ dtype = f16 as D, k = 50, warps }: TopOptions<D> = {}) {
  const parameters = {
    logits: T.input(dtype, ["M", T.static("V")]),
    maxima: maximaOf(dtype, k),
    values: T.output(dtype, ["M", k]),
    positions: T.output(i32, ["M", k]),
  };
  return kernel("top_k", parameters, (views, sizes) =>
    selectGreatest(views, sizes, { k, warps }, (m, values, positions) => {
      views.values.at(m).set(values);
      views.positions.at(m).set(positions);
    }),
  ).withOptions({
    earlyLaunch: true,
    examples: [
      { M: 1, V: 20_000 },
      { M: 1, V: 4001 },
    ],
    reference({ logits }: { logits: HostArray }, { M, V }) {
      const logit = elementsOf(logits);
      const orders = Array.from({ length: M }, (_, m) => ranked((v) => logit(m, v), V));
      return {
        values: tabulate([M, k], (m, j) => logit(m, orders[m][j])),
        positions: tabulate([M, k], (m, j) => orders[m][j]),
      };
    },
  });
}

/** Each row's k greatest, in falling order, and their positions. NaN is the greatest, and of equals the first comes first. */
export const topK = factory("topK", topFields, makeTopK);
