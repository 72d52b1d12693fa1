import assert from "node:assert/strict";
import { eliminateDeadCode, f32, fieldsText, typeText, type Value, verify } from "@core/ir";
import { buildGraph, type GraphBuilder, type GraphValue } from "../builder/index.ts";
import { evaluateGraph } from "../dialect/evaluate.ts";
import { Constant, type GraphOp } from "../dialect/ops.ts";
import { arrayType, Elements } from "../dialect/types.ts";
import { pinnedAll } from "../sizes/decisions.ts";

export interface Scope {
  readonly inputs: readonly GraphValue[];
  readonly graph: GraphBuilder;
  /** A constant that is the same for the same shape and seed. */
  weights(shape: readonly number[], seed?: number): GraphValue;
}

export type Body = (scope: Scope) => GraphValue | readonly GraphValue[];

const ripple = (shape: readonly number[], seed: number): number[] =>
  Array.from({ length: shape.reduce((size, extent) => size * extent, 1) }, (_, at) => Math.sin(at * 1.7 + seed));

/** A graph of f32 inputs with those shapes. */
export function graphOf(shapes: readonly (readonly number[])[], body: Body): GraphOp {
  return buildGraph(
    "test",
    Object.fromEntries(shapes.map((shape, at) => [`x${at}`, { dtype: f32, shape }])),
    (inputs, graph) => {
      const weights = (shape: readonly number[], seed = 0): GraphValue =>
        graph.from(f32, shape, ripple(shape, 100 + seed));
      return Object.fromEntries(
        [body({ inputs: Object.values(inputs), graph, weights })].flat().map((value, at) => [`y${at}`, value]),
      );
    },
  );
}

/** The outputs as nested calls, which no order of ops and no name changes. */
function expressions({ body }: GraphOp): string[] {
  const text = (value: Value): string => {
    const op = value.producer;
    if (!op) return `x${value.position}`;
    const fields = op.is(Constant) ? op.elements.key : fieldsText(op.attributes);
    return `${op.name}{${fields}}(${op.operands.map(text).join(", ")}): ${typeText(value.type)}`;
  };
  return body.terminator.operands.map(text);
}

/** The graph after `pass`, once it is seen to give the same values as before, within `tolerance`. */
export function transformed(
  pass: (graph: GraphOp) => void,
  shapes: readonly (readonly number[])[],
  body: Body,
  tolerance = 1e-5,
): GraphOp {
  const [original, changed] = [graphOf(shapes, body), graphOf(shapes, body)];
  pass(changed);
  eliminateDeadCode(changed);
  verify(changed);
  const inputs = original.body.arguments.map((input, seed) =>
    Elements.from(f32, ripple(pinnedAll(arrayType(input).shape), seed)),
  );
  const [before, after] = [original, changed].map((graph) =>
    evaluateGraph(graph, inputs).flatMap((output) => [...output.values()].map(Number)),
  );
  assert.equal(after.length, before.length);
  assert.equal(
    after.findIndex(
      (value, at) =>
        !(Object.is(value, before[at]) || Math.abs(value - before[at]) <= tolerance * (1 + Math.abs(value))),
    ),
    -1,
  );
  return changed;
}

/** Makes the check that `pass` turns one graph into another, or leaves it alone if there is no other. */
export const rewriting =
  (pass: (graph: GraphOp) => void) =>
  (shapes: readonly (readonly number[])[], before: Body, after: Body = before): void =>
    assert.deepEqual(expressions(transformed(pass, shapes, before)), expressions(graphOf(shapes, after)));
