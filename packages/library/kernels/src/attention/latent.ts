import { f16, i32 } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive } from "@frontend/tracer";
import { padded } from "../extents.ts";
import { factory } from "../factory.ts";
import type { Half } from "../halves.ts";
import { latentChecks } from "./decoding-checks.ts";
import { type DecodingOptions, decodingFields } from "./options.ts";
import { RunningSoftmax } from "./running-softmax.ts";
import { mergeParts, partsFor, splitsFor, stepsOf, storePart } from "./split-keys.ts";

/** The heads are a product's rows, of which a block takes as many as one tensor core instruction has. */
const headsAtOnce = ({ hasAsyncTensorCores }: TargetInfo): number => (hasAsyncTensorCores ? 64 : 16);

function splitLatent<D extends Half>(options: DecodingOptions<D>) {
  const { dtype = f16 as D, splits = 1 } = options;
  const parameters = {
    q: T.input(dtype, ["B", "H", T.static("C")]),
    qRotary: T.input(dtype, ["B", "H", T.static("R")]),
    latent: T.input(dtype, ["B", "S", "C"]),
    rotary: T.input(dtype, ["B", "S", "R"]),
    lengths: T.input(i32, ["B"]),
    out: T.output(dtype, ["B", "H", "C"]),
    ...partsFor(splits, "C"),
  };
  return kernel("latent_attention", parameters, (views, { B, H, S, C, R }) => {
    const { q, qRotary, latent, rotary, lengths } = views;
    const {
      bm = headsAtOnce(T.target),
      bn = bm,
      warps = T.target.hasAsyncTensorCores ? 8 : 4,
      stages,
      scale = (C + R) ** -0.5,
    } = options;
    const [bc, br] = [padded(C), padded(R)];

    for (const [slab, split, b] of T.grid([H.ceilDiv(bm), splits, B], { warps })) {
      const query = T.shared(q.at(b).tile([slab, 0], [bm, bc]));
      const turned = T.shared(qRotary.at(b).tile([slab, 0], [bm, br]));
      const length = lengths.at(b).minimum(S);
      const softmax = new RunningSoftmax([bm, bc], scale);
      // Blocks are counted from the end, so none reads past it.
      for (const n of T.pipelined(stepsOf(split, splits, length, bn), { stages })) {
        const column = length.sub(n.add(1).mul(bn));
        const tokens = T.shared(latent.at(b).tileAt([column, 0], [bn, bc]));
        const angles = T.shared(rotary.at(b).tileAt([column, 0], [bn, br]));
        const scores = T.gemm(turned, angles.transposed, { add: T.gemm(query, tokens.transposed) });
        softmax.add(T.iota([bn]).ge(column.neg()).select(scores, Number.NEGATIVE_INFINITY), tokens);
      }
      storePart(views, softmax, [b, split], (all) => all.slice(0, slab.mul(bm)));
    }
    mergeParts(views, splits, C);
  }).withOptions({ fastMath: true, earlyLaunch: true, ...latentChecks(dtype, options.scale) });
}

/**
 * Decoding with multi-head latent attention: all heads share one cache, whose rows are keys and values at once.
 * out = softmax(scale · (q · latentᵀ + qRotary · rotaryᵀ)) · latent, over each sequence's first lengths[b] tokens.
 */
export const latentAttention = factory(
  "latentAttention",
  decodingFields,
  <D extends Half = typeof f16>(options: DecodingOptions<D> = {}) =>
    adaptive(
      ({ B, H, S }, target) => splitsFor(B * Math.ceil(H / headsAtOnce(target)), S, 1, target),
      (splits?: number) => splitLatent({ splits, ...options }),
    ),
);
