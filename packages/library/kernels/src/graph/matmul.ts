import { index } from "@core/ir";
import { T } from "@frontend/tile-dsl";
import type { MatmulProblem, Tile } from "@frontend/tracer";
import { placeOf } from "../positions.ts";
import { sumProducts } from "../products/sum.ts";
import { statedTiling, type Tiling } from "../products/tiling.ts";

export function matmul({ batches, sizes, a, bs, out, prepare, finish }: MatmulProblem, stated?: Partial<Tiling>): void {
  const [M, N, K] = sizes;
  const [left, { dtype }] = [a, bs[0]].map((factor) => factor(T.constant(index, 0)));
  const preparedFrom = prepare && left.dtype;
  const tiling = statedTiling({ dtype, batches, sizes, rights: bs.length, copies: "windows", preparedFrom }, stated);
  const { bm, bn, bk, warps } = tiling;
  for (const [m, n, batch] of T.grid([Math.ceil(M / bm), Math.ceil(N / bn), batches], { warps, persistent: true })) {
    const rights = bs.map((b) => (k: Tile) => b(batch).tile([k, n], [bk, bn]));
    const prepared =
      prepare && ((tile: Tile, k: Tile) => prepare(tile, placeOf(batch, [m.mul(bm), k.mul(bk)], [bm, bk])));
    const sums = sumProducts(tiling, K, dtype, (k) => a(batch).tile([m, k], [bm, bk]), rights, prepared);
    out(batch)
      .tile([m, n], [bm, bn])
      .set(finish(sums, placeOf(batch, [m.mul(bm), n.mul(bn)], [bm, bn])));
  }
}
