/** The kernels that `pytorch_module.py` tries. */
import { f16, f32, i32, kernel, T } from "tilewright";

export const linear = kernel(
  "linear",
  { x: T.input(f16, ["M", "K"]), w: T.input(f16, ["N", "K"]), scale: T.scalar(f32), y: T.output(f16, ["M", "N"]) },
  ({ x, w, scale, y }, { M, N, K }) => {
    T.require(K.ne(13), 'K is not "13" \\ é😀\n');
    const factor = scale.sqrt().maximum(0.25);
    for (const [m, n] of T.grid([M.ceilDiv(128), N.ceilDiv(64)], { persistent: true, cluster: 2 })) {
      const sum = T.fragment(f32, [128, 64]);
      for (const k of T.pipelined(K.ceilDiv(64)))
        sum.set(T.gemm(x.tile([m, k], [128, 64]), w.tile([n, k], [64, 64]).transposed, { add: sum }));
      T.copy(sum.mul(factor), y.tile([m, n], [128, 64]));
    }
  },
  { earlyLaunch: true },
);

export const gate = kernel(
  "gate",
  { x: T.input(f32, ["N"]), by: T.scalar(f32), y: T.output(f32, ["N"]) },
  ({ x, by, y }, { N }) => {
    for (const [at] of T.grid([N.ceilDiv(256)])) y.tile([at], [256]).set(x.tile([at], [256]).mul(by).sigmoid());
  },
);

export const gateBackward = kernel(
  "gate_backward",
  { dY: T.input(f32, ["N"]), y: T.input(f32, ["N"]), by: T.scalar(f32), dX: T.output(f32, ["N"]) },
  ({ dY, y, by, dX }, { N }) => {
    for (const [at] of T.grid([N.ceilDiv(256)])) {
      const [arriving, own] = [dY, y].map((view) => view.tile([at], [256]));
      dX.tile([at], [256]).set(arriving.mul(own).mul(own.neg().add(1)).mul(by));
    }
  },
);

/** It has each kind of parameter, and names that are no Python. */
export const tally = kernel(
  "import",
  {
    lambda: T.input(i32, ["N"]),
    'seen"""': T.inout(i32, ["N"]),
    work: T.scratch(i32, ["N"]),
    counts: T.output(i32, ["bins"], { zeroed: true }),
    firsts: T.output(i32, ["ceil(N/2)"]),
  },
  ({ lambda, 'seen"""': seen, work, counts, firsts }, { N }) => {
    for (const [at] of T.grid([N])) work.at(at).set(lambda.at(at));
    for (const [at] of T.grid([N])) {
      T.atomicAdd(counts.at(work.at(at)), 1);
      seen.at(at).set(seen.at(at).add(1));
      firsts.at(at).set(work.at(at.mul(2)));
    }
  },
);
