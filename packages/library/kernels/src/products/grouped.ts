import { f16, i32, index } from "@core/ir";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive, type Index, option, type Tile, type View } from "@frontend/tracer";
import { factory, tileFields } from "../factory.ts";
import type { Half, HalfOptions } from "../halves.ts";
import { groupedChecks } from "./checks.ts";
import { sumProducts } from "./sum.ts";
import { overruled, productTiling, type Tiling } from "./tiling.ts";

/**
 * With each group's rows cut into tiles of bm: the group of the tile with that number, its first row, and the group's end.
 * The rows that are left over count as one more group.
 */
function locate(tile: Tile, ends: View, rows: Tile, bm: number): Tile[] {
  const [group, first, end, start, earlier] = Array.from({ length: 5 }, () => T.fragment(i32, []));
  const enter = (g: Index, limit: Tile): void =>
    T.if(tile.ge(earlier), () => {
      group.set(g);
      first.set(tile.sub(earlier).mul(bm).add(start));
      end.set(limit);
    });
  for (const g of T.serial(ends.size(0), { unroll: 8 })) {
    const limit = ends.at(g).load();
    enter(g, limit);
    earlier.set(earlier.add(limit.sub(start).ceilDiv(bm)));
    start.set(limit);
  }
  enter(ends.size(0), rows);
  return [group, first, end].map((fragment) => fragment.load().to(index));
}

type GroupedOptions = Partial<Tiling> & { readonly cluster?: 1 | 2 };

const fields = { ...tileFields, bk: option.count, cluster: option.oneOf([1, 2]) };

function tiledGroups<D extends Half>(dtype: D, { cluster, ...stated }: GroupedOptions) {
  const parameters = {
    a: T.input(dtype, ["M", "K"]),
    b: T.input(dtype, ["G", "N", "K"]),
    ends: T.input(i32, ["G"]),
    c: T.output(dtype, ["M", "N"]),
  };
  return kernel("grouped_matmul", parameters, ({ a, b, ends, c }, { M, N, K, G }) => {
    const tiling = {
      ...productTiling({ dtype, batches: 8, sizes: [512, 4096, 4096], rights: 1, copies: "windows" }, T.target),
      ...stated,
    };
    const { bm, bn, bk, warps } = tiling;
    // Each group adds at most one partial tile. A persistent grid takes the tiles that turn out empty last.
    const [tiles, panels] = [M.div(bm).add(G).add(1), N.ceilDiv(bn)];
    for (const [n, tile] of T.grid([panels, tiles], { warps, persistent: true, cluster })) {
      const [group, first, end] = locate(tile.to(i32), ends, M, bm);
      T.if(first.lt(end), () => {
        const left = (k: Tile): View => a.tileAt([first, k.mul(bk)], [bm, bk]);
        const right = (k: Tile): View => b.at(group).transposed.tile([k, n], [bk, bn]);
        // The rows that are left over are sums of no terms.
        const [sum] = sumProducts({ dtype, K: group.lt(G).select(K, 0), left, rights: [right] }, tiling);
        const storePart = (): void => T.copy(sum, c.slice(0, first, end).tile([0, n], [bm, bn]));
        // A tile within its group has no edges but the tensor's, so a copy engine can store it while the next is summed.
        const storeWhole = (): void => T.copy(sum, c.tileAt([first.maximum(0), n.mul(bn)], [bm, bn]));
        T.if(first.add(bm).le(end).and(first.ge(0)), storeWhole, storePart);
      });
    }
  }).withOptions(groupedChecks(dtype));
}

/**
 * The product of a mixture of experts: c[rows of g] = a[rows of g] · b[g]ᵀ. Group g has the rows from ends[g − 1], or 0, up to
 * ends[g], and may be empty. Rows past the last group are zero. If `ends` decreases, a row in two groups gets either's.
 */
export const groupedMatmul = factory(
  "groupedMatmul",
  fields,
  <D extends Half = typeof f16>({ dtype = f16 as D, ...stated }: HalfOptions<D> & GroupedOptions = {}) =>
    adaptive(
      ({ M, N, K, G }, target): GroupedOptions & Tiling => {
        const tiling = productTiling(
          { dtype, batches: G, sizes: [Math.ceil(M / G), N, K], rights: 1, copies: "windows" },
          target,
        );
        // A pair of blocks shares its rows. A taller tile would waste more where a group ends.
        const isPaired = target.hasMulticast && tiling.bn === 256 && N % 512 === 0;
        return isPaired ? { ...tiling, bn: 512, cluster: 2 } : tiling;
      },
      (chosen?: Tiling) => tiledGroups(dtype, overruled(chosen, stated)),
    ),
);
