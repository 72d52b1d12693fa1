import { B, blockKernel, f16, f32 } from "tilewright";
import { matmulChecks } from "../support/matmul.ts";

const parameters = { a: B.input(f16, ["M", "K"]), b: B.input(f16, ["N", "K"]), c: B.output(f16, ["M", "N"]) };

type Options = Partial<Record<"bm" | "bn" | "bk" | "stages" | "warps", number>>;

/** c = a · bᵀ on Hopper and later, with the schedule spelt out: one warp fills a ring of stages, and the others multiply. */
export const specialisedMatmul = (options: Options = {}) =>
  blockKernel("specialised_matmul", parameters, ({ a, b, c }, { M, N, K }) => {
    // The larger ring is cut to fit an H100. With tensor memory there are registers to spare for a copy of unaligned rows.
    const hasRoom = B.target.name === "sm_90a";
    const { bm = 128, bn = hasRoom ? 256 : 128, bk = 64, stages = hasRoom ? 4 : 2, warps = 8 } = options;
    for (const [m, n] of B.grid([M.ceilDiv(bm), N.ceilDiv(bn)])) {
      const [left, right] = [bm, bn].map((rows) => B.shared(f16, [stages, rows, bk]));
      const [full, empty] = [B.barriers(stages), B.barriers(stages)];

      B.role({ warps: 1, registers: B.target.hasTensorMemory ? 72 : 24 }, () => {
        for (const k of B.serial(K.ceilDiv(bk))) {
          empty.at(k).wait(k.div(stages).sub(1));
          full.at(k).copy(B.descriptor(a, [bm, bk]).at([m.mul(bm), k.mul(bk)]), left.at(k.rem(stages)));
          full.at(k).copy(B.descriptor(b, [bn, bk]).at([n.mul(bn), k.mul(bk)]), right.at(k.rem(stages)));
          full.at(k).arrive();
        }
      });

      B.role({ warps }, () => {
        const sum = B.variable(f32, [bm, bn]);
        for (const k of B.serial(K.ceilDiv(bk))) {
          full.at(k).wait(k.div(stages));
          sum.set(B.startDot(left.at(k.rem(stages)), right.at(k.rem(stages)).transposed, { add: sum }));
          // This product stays in flight. The one before it has ended, so its stage is free.
          B.awaitDots(1);
          B.if(k.gt(0), () => empty.at(k.sub(1)).arrive());
        }
        B.descriptor(c, [bm, bn]).store([m.mul(bm), n.mul(bn)], sum);
      });
    }
  }).withOptions(matmulChecks({ transposeB: true }));
