import { B, blockKernel, f16, f32 } from "tilewright";
import { matmulChecks } from "../support/matmul.ts";

const parameters = { a: B.input(f16, ["M", "K"]), b: B.input(f16, ["N", "K"]), c: B.output(f16, ["M", "N"]) };

/** c = a · bᵀ, through descriptors. The compiler chooses the order of the tiles, the stages and the warps' roles. */
export const matmul = ({ bm = 128, bn = 256, bk = 64, warps = 8, persistent = false } = {}) =>
  blockKernel("matmul", parameters, ({ a, b, c }, { M, N, K }) => {
    const [left, right, result] = [B.descriptor(a, [bm, bk]), B.descriptor(b, [bn, bk]), B.descriptor(c, [bm, bn])];
    for (const _ of B.grid([M.ceilDiv(bm), N.ceilDiv(bn)], { warps, persistent })) {
      const [row, column] = [B.programId(0).mul(bm), B.programId(1).mul(bn)];
      const sum = B.variable(f32, [bm, bn]);
      for (const k of B.range(K, { step: bk })) {
        sum.set(B.dot(left.load([row, k]), right.load([column, k]).transposed, { add: sum }));
      }
      result.store([row, column], sum);
    }
  }).withOptions(matmulChecks({ transposeB: true }));

export const persistentMatmul = () => matmul({ persistent: true });
