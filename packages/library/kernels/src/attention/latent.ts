import { f16, i32 } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive, type Tile } from "@frontend/tracer";
import { padded } from "../extents.ts";
import { factory } from "../factory.ts";
import type { Half } from "../halves.ts";
import { latentChecks } from "./decoding-checks.ts";
import { attendInRoles, type LatentBlock, suitsRoles } from "./latent-in-roles.ts";
import { type DecodingOptions, decodingFields } from "./options.ts";
import { RunningSoftmax } from "./running-softmax.ts";
import { mergeParts, partStore, partsFor, splitsFor, stepsOf, storePart } from "./split-keys.ts";

/** The heads are a product's rows, of which a block takes as many as one tensor core instruction has. */
const headsAtOnce = ({ hasAsyncTensorCores }: TargetInfo): number => (hasAsyncTensorCores ? 64 : 16);

function attend({ queries, walk, scale, store }: LatentBlock, stages: number | undefined): void {
  const [query, turned] = queries.map((part) => T.shared(part));
  const [{ steps, tokens, hide }, softmax] = [walk(), new RunningSoftmax(query.shape, scale)];
  for (const step of T.pipelined(steps, { stages })) {
    const [latent, angles] = tokens(step).map((part) => T.shared(part));
    softmax.add(hide(T.gemm(turned, angles.transposed, { add: T.gemm(query, latent.transposed) }), step), latent);
  }
  storePart(softmax, store);
}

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

    const isInRoles = !options.warps && !stages && suitsRoles([bm, bn], [bc, br]);

    for (const [slab, split, b] of T.grid([H.ceilDiv(bm), splits, B], isInRoles ? {} : { warps })) {
      const block: LatentBlock = {
        queries: [q.at(b).tile([slab, 0], [bm, bc]), qRotary.at(b).tile([slab, 0], [bm, br])],
        walk() {
          const length = lengths.at(b).minimum(S);
          // Steps are counted from the end, so none reads past it.
          const columnOf = (step: Tile): Tile => length.sub(step.add(1).mul(bn));
          return {
            steps: stepsOf(split, splits, length, bn),
            tokens: (step) => [
              latent.at(b).tileAt([columnOf(step), 0], [bn, bc]),
              rotary.at(b).tileAt([columnOf(step), 0], [bn, br]),
            ],
            hide: (scores, step) => T.iota([bn]).ge(columnOf(step).neg()).select(scores, Number.NEGATIVE_INFINITY),
          };
        },
        scale,
        store: partStore(views, [b, split], (all) => all.slice(0, slab.mul(bm))),
      };
      if (isInRoles) attendInRoles(block, bn);
      else attend(block, stages);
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
