import assert from "node:assert/strict";
import { isFloat } from "@core/ir";
import { compareTensors, type Tolerance } from "@core/runtime";
import { bf16, cpu, type DType, f16, f32, f64, i8, i32, i64, type LoadOptions, Refusal, Tensor, u8 } from "tilewright";
import { evaluateModel, graphSource, modelOf } from "../../packages/tilewright/src/models.ts";
import { Dice } from "../fuzz/dice.ts";
import { largest, randomForms, randomFreeGraph, shapeAt } from "./random-free-graph.ts";
import { randomGraph, randomShape } from "./random-graph.ts";

/** On the cpu, with its axes in any order in memory. */
function randomInput(dice: Dice, dtype: DType, shape: readonly number[]): Tensor {
  const order = dice.chance(70) ? [...shape.keys()] : dice.shuffled([...shape.keys()]);
  const stored = order.map((axis) => shape[axis]);
  const tensor = isFloat(dtype)
    ? Tensor.random(dtype, stored, cpu, { seed: dice.below(1000) })
    : Tensor.from(dtype, stored, () => dice.below(3), cpu);
  return tensor.permute(shape.map((_, axis) => order.indexOf(axis)));
}

/** The compiled graph must give what the reference evaluator does, which runs no pass. */
export async function assertRandomGraph(
  seed: number,
  options: LoadOptions,
  tolerance: Tolerance = { rtol: 1e-3, atol: 1e-4 },
): Promise<void> {
  const dice = new Dice(-seed);
  const shape = randomShape(dice);
  const [x, y] = [0, 1].map(() =>
    randomInput(dice, dice.chance(60) ? f32 : dice.pick([f16, bf16, f64, i8, u8, i32, i64]), shape),
  );
  const source = graphSource(`random ${seed}`, { x, y }, (inputs, graph) =>
    randomGraph(seed, 2 + (seed % 9), [inputs.y, inputs.x], graph),
  );
  using model = modelOf(source, options);
  const [own, other] = [x, y].map((input) => input.to(model.device, { keepStrides: true }));
  const actual = await model.run({ x: own, y: other });
  for (const [name, expected] of Object.entries(evaluateModel(source, { x, y }))) {
    const wrong = compareTensors(actual[name], expected, tolerance).firstMismatch;
    if (wrong) assert.fail(`${name}[${wrong.coordinates}] of graph ${seed} is ${wrong.actual}, not ${wrong.expected}`);
  }
}

/** Sizes at which to run one compiled graph. A 0 and a 1 are among them, and may come first. */
function randomSizes(dice: Dice): Record<string, number>[] {
  const names = Object.keys(largest);
  const any = (): Record<string, number> =>
    Object.fromEntries(
      names.map((name) => [
        name,
        dice.chance(20) ? 8 * dice.below(largest[name] / 8) || 2 : 1 + dice.below(largest[name]),
      ]),
    );
  const ones = Object.fromEntries(names.map((name) => [name, 1]));
  return dice.shuffled([
    any(),
    any(),
    any(),
    { ...any(), [dice.pick(names)]: 0 },
    dice.chance(50) ? ones : { ...any(), [dice.pick(names)]: 1 },
  ]);
}

/** One model with free sizes must give, at each of several, what the reference evaluator does with numbers, or refuse as it does. */
export async function assertRandomFreeGraph(
  seed: number,
  options: LoadOptions,
  tolerance: Tolerance = { rtol: 1e-3, atol: 1e-3 },
): Promise<void> {
  const dice = new Dice(seed);
  const forms = randomForms(dice);
  const body = randomFreeGraph(dice, forms, 3 + (seed % 10));
  const [x, y] = forms.map((shape) => ({ dtype: f32, shape }));
  const source = graphSource(`random ${seed}`, { x, y }, (inputs, graph) => body([inputs.x, inputs.y], graph));
  // A softmax of large scores magnifies the rounding that `fp16` asks for, so the evaluator is given that rounding too.
  const meant = options.fp16
    ? graphSource(`rounded ${seed}`, { x, y }, (inputs, graph) =>
        body([inputs.x, inputs.y], graph, (factor) => factor.to(f16).to(f32)),
      )
    : source;
  const free = forms.flat().filter((extent) => typeof extent === "string");
  using model = modelOf(source, { ...options, sizes: Object.fromEntries(free.map((name) => [name, {}])) });
  const all = randomSizes(dice);
  // The first comes again, and is then recorded, after others have used its memory.
  for (const values of [...all, all[0]]) {
    const [x, y] = forms.map((form) => randomInput(dice, f32, shapeAt(form, values)));
    const [expected, actual] = await Promise.allSettled([
      (async () => evaluateModel(meant, { x, y }))(),
      model.run({ x, y }),
    ]);
    const where = `graph ${seed} at ${JSON.stringify(values)}`;
    if (expected.status === "rejected") {
      assert.ok(
        actual.status === "rejected" && actual.reason instanceof Refusal,
        `${where} runs, though ${expected.reason}`,
      );
      continue;
    }
    if (actual.status === "rejected") throw new Error(`${where} fails: ${actual.reason}`, { cause: actual.reason });
    for (const [name, tensor] of Object.entries(expected.value)) {
      assert.deepEqual(actual.value[name].shape, tensor.shape, `the shape of ${name} of ${where}`);
      const { firstMismatch: wrong }: ReturnType<typeof compareTensors> = compareTensors(
        actual.value[name],
        tensor,
        tolerance,
      );
      if (wrong) assert.fail(`${name}[${wrong.coordinates}] of ${where} is ${wrong.actual}, not ${wrong.expected}`);
    }
  }
}
