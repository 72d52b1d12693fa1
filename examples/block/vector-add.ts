import { B, blockKernel, f32 } from "tilewright";

const parameters = { x: B.input(f32, ["N"]), y: B.input(f32, ["N"]), out: B.output(f32, ["N"]) };

/** out = x + y */
export const vectorAdd = ({ block = 512, warps = 4 } = {}) =>
  blockKernel("vector_add", parameters, ({ x, y, out }, { N }) => {
    for (const [program] of B.grid([N.ceilDiv(block)], { warps })) {
      const at = program.mul(block).add(B.arange(0, block));
      const mask = at.lt(N);
      const [left, right] = [x, y].map((vector) => B.load(vector.add(at.mul(vector.stride(0))), { mask }));
      B.store(out.add(at.mul(out.stride(0))), left.add(right), { mask });
    }
  }).withOptions({
    examples: [{ N: 4096 }, { N: 1001 }],
    reference: ({ x, y }) => ({ out: Float64Array.from(x.values, (value, at) => value + y.values[at]) }),
  });
