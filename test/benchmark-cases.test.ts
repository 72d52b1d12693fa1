/** The benchmarks' own references and checks, at sizes that the cpu can run. */
import { cudaTarget } from "@backend/cuda";
import { bf16, cpu, device, f16 } from "tilewright";
import { expect, test } from "vitest";
import { attentionBackwardCase, attentionCase } from "../benchmarks/cases/attention.ts";
import { latentCase, pagedCase } from "../benchmarks/cases/decoding.ts";
import { crossEntropyCase, topKCase } from "../benchmarks/cases/logits.ts";
import { chunkScanCase, mambaCase } from "../benchmarks/cases/mamba.ts";
import { groupedCase, matmulCases, randomShapes } from "../benchmarks/cases/matmul.ts";
import { normCases } from "../benchmarks/cases/norms.ts";
import { blockScaledCase, fourBitCase, mxfp4Case, scaledCase, sparseCase } from "../benchmarks/cases/quantised.ts";
import { expertsCase, gatedDeltaCase, sinkCase } from "../benchmarks/cases/whole-layers.ts";
import { kernelBenchmark } from "../benchmarks/harness/kernel-benchmark.ts";
import { sampledError } from "../benchmarks/harness/sampling.ts";

const mamba = { batch: 2, length: 64, heads: 3, Q: 32, P: 16, N: 16 };
const cases = [
  ...[f16, bf16].flatMap((dtype) => matmulCases(dtype, [[24, 264, 40]])),
  groupedCase(3, [8, 24, 32]),
  scaledCase([8, 16, 160]),
  blockScaledCase([8, 256, 256]),
  fourBitCase([1, 24, 256]),
  sparseCase([3, 24, 64]),
  ...[false, true].flatMap((causal) =>
    [attentionCase, attentionBackwardCase].map((make) => make([2, 2, 48, 32], causal)),
  ),
  pagedCase({ batch: 2, heads: 4, groups: 2, length: 48, size: 32, page: 16 }),
  latentCase({ batch: 2, heads: 4, length: 40, C: 32, R: 16 }),
  chunkScanCase(mamba),
  mambaCase(mamba),
  ...normCases(5, 72),
  ...[mxfp4Case([2, 24, 64]), crossEntropyCase(3, 200), topKCase(2, 1000, 4), sinkCase([1, 2, 48, 32], 20)],
  ...[expertsCase({ M: 6, D: 32, F: 16, E: 4, k: 2 }), gatedDeltaCase([1, 70, 2, 32])],
];

test.each(cases)("$group $name passes its check, and fails it if any result is 2% off", async ({ pose, tolerance }) => {
  const problem = pose(cpu);
  expect(sampledError(problem, (await problem.build({})).run)).toBeLessThan(tolerance);
  for (const check of problem.checks) {
    const expectedRow = (coordinates) => {
      const row = check.expectedRow(coordinates);
      return (column) => 1.02 * row(column);
    };
    const { run } = await problem.build({});
    expect(sampledError({ ...problem, checks: [{ ...check, expectedRow }] }, run)).toBeGreaterThan(tolerance);
  }
  expect(sampledError(problem, () => {})).toBeNaN();
});

test("the random shapes are fixed, and their sides are multiples of 8 up to 16384", () => {
  const shapes = randomShapes(20);
  expect(shapes[0]).toEqual([16232, 6968, 15944]);
  expect(shapes.flat().filter((side) => side % 8 !== 0 || side < 8 || side > 16384)).toEqual([]);
});

/** Our side takes 2 ms on the clock of this bench, and the peer what `times` says for each round. */
function benchWith(times) {
  const asked = [];
  const ask = async (method, { runs }) => {
    asked.push(method);
    return method === "time" ? Array(runs).fill(times.shift()) : "a setting";
  };
  const clocked = { target: cudaTarget("sm_90a"), info: { name: "NVIDIA H100 80GB HBM3" } };
  const time = (_, { runs }) => ({ samples: Array(runs).fill(2) });
  const bench = { device: { ...clocked, time }, peer: { ask }, flush() {}, rounds: times.length, optionSets: [{}] };
  return { asked, bench };
}

const [product] = matmulCases(f16, [[16, 32, 64]]);
const simulated = { ...product, pose: () => product.pose(device("sim:sm_90a")) };

test("a row has both medians, the noise between rounds, and the floor", async () => {
  const [row] = await kernelBenchmark(simulated).run(benchWith([3, 2.7, 3.3]).bench);
  expect(row).toMatchObject({ name: "matmul f16 16x32x64", ours: 2, theirs: 3, note: "a setting" });
  expect(row.noise).toBeCloseTo(0.1);
  expect(row.floor * 3.35e9).toBeCloseTo(2 * (16 * 64 + 32 * 64 + 16 * 32));
});

test("a wrong result is not timed", async () => {
  const { asked, bench } = benchWith([3]);
  const rows = await kernelBenchmark({ ...simulated, tolerance: 1e-6 }).run(bench);
  expect(rows).toMatchObject([{ failure: expect.stringMatching(/^wrong/) }]);
  expect(asked).toEqual([]);
});
