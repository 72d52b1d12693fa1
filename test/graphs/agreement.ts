import assert from "node:assert/strict";
import { isFloat } from "@core/ir";
import { compareTensors, type Tolerance } from "@core/runtime";
import { bf16, cpu, type DType, f16, f32, f64, i8, i32, i64, type LoadOptions, Tensor, u8 } from "tilewright";
import { evaluateModel, graphSource, modelOf } from "../../packages/tilewright/src/models.ts";
import { Dice } from "../fuzz/dice.ts";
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
