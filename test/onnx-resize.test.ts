/** Resizing picks the pixels that ONNX Runtime does. Each case is one node of a model that both run. */
import { f32, i64 } from "@core/ir";
import { Planner } from "@frontend/graph";
import * as ort from "onnxruntime-node";
import { loadModel } from "tilewright";
import { expect, test, vi } from "vitest";
import { input, model, node, run, sample, tensor } from "../packages/frontend/graph/src/onnx/encoder.fixture.ts";
import { parseOnnx } from "../packages/frontend/graph/src/onnx/read.ts";

// It warns at each node that tf_half_pixel_for_nn is deprecated.
ort.env.logLevel = "error";

const lengths = [3, 7, 10, 12, 20, 41, 100];
const scales = [
  0.1,
  0.3,
  1 / 3,
  0.6,
  2 / 3,
  0.7,
  0.9,
  1,
  1.05,
  1.1,
  1.2,
  4 / 3,
  1.5,
  5 / 3,
  1.7,
  2.2,
  7 / 3,
  3,
  10 / 3,
];
const sizes = [1, 2, 3, 6, 7, 9, 10, 14, 15, 22, 30, 41, 82, 110];

/** The cases in which the two differ. `line` names the weight `by`, which each case gives. */
async function differences(line, attributes, cases, opset = 19, region = [0, 1]) {
  const found = [];
  for (const length of lengths) {
    const given = cases(length);
    const bytes = model(
      {
        inputs: [input("x", f32, [1, length])],
        weights: [
          tensor("region", sample([0, region[0], 1, region[1]])),
          ...given.map((by, at) => tensor(`by${at}`, by)),
        ],
        nodes: given.map((_, at) => node(`y${at} = ${line}${at}`, attributes)),
        outputs: given.map((_, at) => `y${at}`),
      },
      opset,
    );
    const x = sample([...Array(length).keys()], [1, length]);
    const session = await ort.InferenceSession.create(bytes, { intraOpNumThreads: 1 });
    const theirs = await session.run({ x: new ort.Tensor("float32", x.values, x.shape) });
    await session.release();
    for (const [at, { values }] of run(parseOnnx(bytes), [x]).entries())
      if (`${values}` !== `${theirs[`y${at}`].data}`)
        found.push(`${length} by ${given[at].values}: ${values} for ${theirs[`y${at}`].data}`);
  }
  return found;
}

const byScale =
  (isWanted = (_scale, _length) => true) =>
  (length) =>
    scales
      .filter((scale) => scale * length >= 1 && isWanted(scale, length))
      .flatMap((scale) => [1, 2].map((rows) => sample([rows, scale])));
const bySize = () => sizes.map((size) => sample([2n, BigInt(size)], [2], i64));

const coordinateModes = [
  "half_pixel",
  "half_pixel_symmetric",
  "pytorch_half_pixel",
  "asymmetric",
  "tf_half_pixel_for_nn",
  "align_corners",
  "tf_crop_and_resize",
];
const nearestModes = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"];

test.each(coordinateModes.flatMap((mode) => nearestModes.map((rounding) => [mode, rounding])))(
  "%s, rounded by %s",
  async (coordinate_transformation_mode, nearest_mode) => {
    const attributes = { coordinate_transformation_mode, nearest_mode };
    const isSettled = (scale, length) =>
      coordinate_transformation_mode !== "align_corners" || (Math.fround(scale) * length) % 1 === 0;
    expect(await differences("Resize x region by", attributes, byScale(isSettled))).toEqual([]);
    expect(await differences("Resize x region _ by", attributes, bySize)).toEqual([]);
  },
);

test.each([[[0.1, 0.7]], [[-0.2, 1.3]], [[1, 0]]])("cropped to %j", async (region) => {
  const attributes = {
    coordinate_transformation_mode: "tf_crop_and_resize",
    extrapolation_value: -1,
    nearest_mode: "floor",
  };
  // On an axis that keeps its length, ONNX Runtime ignores the region, against the specification.
  const changing = (length) => bySize().filter(({ values }) => Number(values[1]) !== length);
  expect(await differences("Resize x region _ by", attributes, changing, 19, region)).toEqual([]);
});

test("one compilation shrinks and stretches free axes to a stated size", async ({ onTestFinished }) => {
  const bytes = model(
    {
      inputs: [input("x", f32, [1, 1, "height", "width"])],
      weights: [tensor("size", sample([1n, 1n, 4n, 4n], [4], i64))],
      nodes: [node("y = Resize x _ _ size", { mode: "cubic" })],
    },
    19,
  );
  const draw = vi.spyOn(Planner.prototype, "draw");
  onTestFinished(() => draw.mockRestore());
  const session = await ort.InferenceSession.create(bytes, { intraOpNumThreads: 1 });
  using loaded = await loadModel(bytes, { device: "cpu" });
  for (const [height, width, compilations] of [
    [3, 5, 1],
    [7, 2, 1],
    [1, 1, 1],
    [9, 6, 1],
    [4, 6, 2],
  ]) {
    const shape = [1, 1, height, width];
    const data = Float32Array.from({ length: height * width }, (_, at) => Math.sin(at + 1));
    const theirs = await session.run({ x: new ort.Tensor("float32", data, shape) });
    const { y } = await loaded.run({ x: { shape, data } });
    expect([...y.toArray()]).toEqual([...theirs.y.data].map((value) => expect.closeTo(value, 4)));
    expect(draw).toHaveBeenCalledTimes(compilations);
  }
});

test("before opset 11", async () => {
  expect(await differences("Resize x by", {}, byScale(), 10)).toEqual([]);
  expect(
    await differences(
      "Upsample x by",
      { mode: "nearest" },
      byScale((scale) => scale >= 1),
      9,
    ),
  ).toEqual([]);
});
