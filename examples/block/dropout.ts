import { B, blockKernel, f32, u64 } from "tilewright";
import { dropoutChecks } from "../support/dropout.ts";

const parameters = { x: B.input(f32, ["N"]), p: B.scalar(f32), seed: B.scalar(u64), out: B.output(f32, ["N"]) };

/** Zeroes each element with probability p, and scales the rest to keep the mean. The seed stands for the whole mask. */
export const dropout = ({ block = 1024, warps = 4 } = {}) =>
  blockKernel("dropout", parameters, ({ x, p, seed, out }, { N }) => {
    const scale = p.neg().add(1).reciprocal();
    for (const [program] of B.grid([N.ceilDiv(block)], { warps })) {
      const at = program.mul(block).add(B.arange(0, block));
      const mask = at.lt(N);
      const kept = B.load(x.add(at.mul(x.stride(0))), { mask }).mul(scale);
      B.store(out.add(at.mul(out.stride(0))), B.uniform(seed, at).ge(p).select(kept, 0), { mask });
    }
  }).withOptions(dropoutChecks);
