/** Writes tiny ONNX models, and runs them through the evaluator. The numbers are the fields of `onnx.proto`. */
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { type DType, f32, type Scalar, verify } from "@core/ir";
import { evaluateGraph } from "../dialect/evaluate.ts";
import { arrayType, Elements } from "../dialect/types.ts";
import type { ModelSource } from "../plan/source.ts";
import { pinnedAll } from "../sizes/decisions.ts";
import { parseOnnx } from "./read.ts";

/** A number is written as a float, and a bigint as an integer. */
type Field = number | bigint | string | Uint8Array | undefined;
export type Fields = Readonly<Record<number, Field | readonly Field[]>>;

export function message(fields: Fields): Uint8Array {
  const writer = new BinaryWriter();
  for (const [field, values] of Object.entries(fields)) {
    for (const value of [values].flat()) {
      if (typeof value === "number") writer.tag(+field, WireType.Bit32).float(value);
      else if (typeof value === "bigint") writer.tag(+field, WireType.Varint).int64(value);
      else if (value !== undefined) writer.tag(+field, WireType.LengthDelimited).bytes(Buffer.from(value));
    }
  }
  return writer.finish();
}

const codes: Readonly<Record<string, bigint>> = {
  f32: 1n,
  u8: 2n,
  i8: 3n,
  i32: 6n,
  i64: 7n,
  bool: 9n,
  f16: 10n,
  f64: 11n,
  u4: 21n,
  i4: 22n,
};

export interface Sample {
  readonly dtype: DType;
  readonly shape: readonly number[];
  readonly values: readonly Scalar[];
}

export const sample = (
  values: readonly Scalar[],
  shape: readonly number[] = [values.length],
  dtype: DType = f32,
): Sample => ({
  dtype,
  shape,
  values: [...Elements.from(dtype, values).values(values.length)],
});

export const tensor = (name: string, { dtype, shape, values }: Sample, storage?: Fields): Uint8Array =>
  message({
    1: shape.map(BigInt),
    2: codes[dtype.name],
    8: name,
    ...(storage ?? { 9: Elements.from(dtype, values).bytes }),
  });

export function input(name: string, dtype: DType, shape: readonly (number | string | undefined)[]): Uint8Array {
  const axes = shape.map((extent) => message(typeof extent === "number" ? { 1: BigInt(extent) } : { 2: extent }));
  return message({ 1: name, 2: message({ 1: message({ 1: codes[dtype.name], 2: message({ 1: axes }) }) }) });
}

/** Bytes are a graph, and an object has the attribute's own fields. */
export type Attributes = Readonly<Record<string, number | bigint | string | readonly bigint[] | Uint8Array | Fields>>;

export function attribute(name: string, value: Attributes[string]): Uint8Array {
  if (typeof value === "number") return message({ 1: name, 2: value, 20: 1n });
  if (typeof value === "bigint") return message({ 1: name, 3: value, 20: 2n });
  if (typeof value === "string") return message({ 1: name, 4: value, 20: 3n });
  if (value instanceof Uint8Array) return message({ 1: name, 6: value, 20: 5n });
  return message(Array.isArray(value) ? { 1: name, 8: value, 20: 7n } : { 1: name, ...(value as Fields) });
}

/** `node("y = Add x w")`, which is then called "the y". An input or output that is left out is `_`. */
export function node(line: string, attributes: Attributes = {}): Uint8Array {
  const [outputs, [operator, ...inputs]] = line.split(" = ").map((side) => side.split(" "));
  const domain = operator.split(".");
  return message({
    1: inputs.map((name) => (name === "_" ? "" : name)),
    2: outputs.map((name) => (name === "_" ? "" : name)),
    3: `the ${outputs[0]}`,
    4: domain.pop(),
    5: Object.entries(attributes).map(([name, value]) => attribute(name, value)),
    7: domain.join("."),
  });
}

export interface GraphParts {
  readonly nodes: readonly Uint8Array[];
  readonly inputs?: readonly Uint8Array[];
  readonly weights?: readonly Uint8Array[];
  readonly outputs?: readonly string[];
}

export const graph = ({ nodes, inputs, weights, outputs = ["y"] }: GraphParts): Uint8Array =>
  message({ 1: nodes, 5: weights, 11: inputs, 12: outputs.map((name) => message({ 1: name })) });

export const model = (parts: GraphParts, opset = 21, functions: readonly Uint8Array[] = []): Uint8Array =>
  message({
    1: 10n,
    7: graph(parts),
    8: [message({ 1: "com.microsoft", 2: 1n }), message({ 2: BigInt(opset) })],
    25: functions,
  });

/** `onAsk` hears of each input whose value the importer asks for. */
export function run(source: ModelSource, inputs: readonly Sample[], onAsk?: (name: string) => void): Sample[] {
  const elements = inputs.map(({ dtype, values }) => Elements.from(dtype, values));
  const root = source.specialise(
    inputs.map(({ shape }, at) => ({
      shape,
      elements() {
        onAsk?.(source.inputs[at].name);
        return elements[at];
      },
    })),
  );
  verify(root);
  return evaluateGraph(root, elements).map((output, at) => ({
    dtype: output.dtype,
    shape: pinnedAll(arrayType(root.body.terminator.operands[at]).shape),
    values: [...output.values()],
  }));
}

/** One node, whose inputs are the model's. */
export function runNode(
  line: string,
  inputs: Readonly<Record<string, Sample>>,
  attributes: Attributes = {},
  opset?: number,
): Sample[] {
  const parts = {
    nodes: [node(line, attributes)],
    inputs: Object.entries(inputs).map(([name, { dtype, shape }]) => input(name, dtype, shape)),
    outputs: line.split(" = ")[0].split(" "),
  };
  return run(parseOnnx(model(parts, opset)), Object.values(inputs));
}
