import { compileCuda, cudaTarget, generateCuda, optionsFor } from "@backend/cuda";
import { alignedVariant } from "@core/runtime";
import * as kernels from "tilewright/kernels";
import { describe, expect, test } from "vitest";
import { hasNvrtcOf } from "../../packages/backend/cuda/src/device/libraries.ts";
import { heldFactor, summedApart } from "../cases/fused.ts";
import { disassemble, hasNvdisasm, overwrittenFactors, writesInFlight } from "./sass.ts";

const hopper = cudaTarget("sm_90a");

function listingOf(made, sizes = {}, edit = (source) => source) {
  const generated = generateCuda(made.program(hopper, sizes), alignedVariant(made.signature), hopper);
  return disassemble(compileCuda(edit(generated.source), hopper.name, optionsFor(generated)).cubin);
}

test.each([
  [0, []],
  [1, ["/*0000*/ LDSM.16.M88.4 R8, [R2] ;"]],
])("a loop that leaves %i products in flight", (pending, expected) => {
  const listing = `.L_x_0:
    /*0000*/ LDSM.16.M88.4 R8, [R2] ;
    /*0010*/ HGMMA.64x16x16.F32 R24, R8, gdesc[UR4], R24, gsb0 ;
    /*0020*/ WARPGROUP.DEPBAR.LE gsb0, 0x${pending} ;
    /*0030*/ @P0 BRA \`(.L_x_0) ;
    /*0040*/ EXIT ;`;
  expect(writesInFlight(listing)).toEqual(expected);
});

describe.skipIf(!hasNvdisasm)("on Hopper", () => {
  const heads = (D) => ({ B: 4, H: 16, G: 16, L: 4096, S: 4096, D, E: D });

  test.each([
    ["a held factor", heldFactor(false), {}],
    ["products that are summed apart", summedApart, {}],
    ["attention", kernels.attention(), heads(128)],
    ["causal attention", kernels.attention({ causal: true }), heads(64)],
    ["attention whose products have one shape", kernels.attention({ bm: 64, bn: 64, stages: 1 }), heads(64)],
    ["attention's gradients", kernels.attentionBackward(), { D: 128 }],
    ["4-bit weights", kernels.fourBitMatmul(), { M: 16, N: 28672, K: 8192, G: 64, W: 2048 }],
    ["the chunk scan", kernels.chunkScan(), { Q: 256, P: 64, N: 128 }],
  ])("nothing spoils a left factor of %s", (_, made, sizes) => {
    const listing = listingOf(made, sizes);
    expect(listing).toMatch(/GMMA\S* R\d+, R\d+/);
    expect([...writesInFlight(listing), ...overwrittenFactors(listing)]).toEqual([]);
  });

  test("the chunk scan masks its weights in pairs, without widening them", () => {
    expect(listingOf(kernels.chunkScan(), { Q: 256, P: 64, N: 128 })).not.toMatch(/\bFSEL\b/);
  });

  test("before 13.3, ptxas overwrites a held factor that is not renewed", ({ skip }) => {
    skip(hasNvrtcOf("13.3"));
    const listing = listingOf(heldFactor(false), {}, (source) => source.replaceAll("= renew(", "= ("));
    expect(overwrittenFactors(listing)).not.toEqual([]);
  });
});
