/** The host's side of a lowered program in C++. `launch-plan.ts` writes the same in JavaScript. */
import { arith, IntegerFacts, type Operation, type OpOf, Refusal, type Value } from "@core/ir";
import { writeArithmetic } from "../codegen/arithmetic.ts";
import { parametersOf } from "../codegen/launch-plan.ts";
import { quoted, scalarType, type Writer } from "../codegen/writer.ts";
import { describeTensor, type ProgramOp, Require, Stride } from "../ir/block/program.ts";
import { TensorType } from "../ir/block/types.ts";
import { launchesOf } from "../ir/kernels.ts";
import { Descriptor } from "../ir/thread/ops.ts";

export const extentsOf = (tensor: Value, writer: Writer): string[] =>
  describeTensor(tensor).sizes.map((size) => (typeof size === "number" ? `${size}ll` : writer.of(size)));

export const bytesEach = (tensor: Value): number => describeTensor(tensor).parameter.dtype.bits / 8;

/** A double holds any product of sizes without wrapping. */
export const productOf = (factor: number, tensor: Value, writer: Writer): string =>
  [`${factor}.0`, ...extentsOf(tensor, writer)].join(" * ");

export const bytesOf = (tensor: Value, writer: Writer): string => productOf(bytesEach(tensor), tensor, writer);

export const tensorsOf = ({ body }: ProgramOp): Value[] =>
  body.arguments.filter(({ type }) => type instanceof TensorType);

export const isScratch = (argument: Value): boolean =>
  argument.type instanceof TensorType && describeTensor(argument).parameter.role === "scratch";

/** The arguments that a caller gives. */
export const passedTo = ({ body }: ProgramOp): Value[] => body.arguments.filter((argument) => !isScratch(argument));

/** Names one of the program's arguments, and gives it as a C parameter. */
export function declaration(argument: Value, writer: Writer): string {
  const name = writer.declare(argument);
  if (argument.type.kind === "scalar") return `${scalarType(argument.type)} ${name}`;
  return `${describeTensor(argument).parameter.role === "input" ? "const " : ""}void* ${name}`;
}

/** Tensors are contiguous and row-major. */
const strideOf = (tensor: Value, axis: number, writer: Writer): string =>
  extentsOf(tensor, writer)
    .slice(axis + 1)
    .join(" * ") || "1ll";

function writeHostOp(op: Operation, writer: Writer, facts: IntegerFacts): void {
  if (op.is(Stride)) writer.define(op.result, strideOf(op.tensor, op.axis, writer));
  else if (op.is(Require)) writer.line(`if (!${writer.operand(op.condition)}) return ${quoted(op.message)};`);
  else if (op.definition.elementwise && !op.is(arith.Constant)) writeArithmetic(op, writer, facts);
}

function allocate(scratch: Value, writer: Writer): void {
  const holder = writer.declare(scratch);
  writer.line(`Scratch ${holder}{stream};`);
  writer.line(`TRY(${holder}.allocate(${bytesOf(scratch, writer)}));`);
  writer.alias(scratch, `${holder}.address`);
}

function describe({ tensor, axes, box, swizzleBytes, im2col, result }: OpOf<typeof Descriptor>, writer: Writer): void {
  if (im2col)
    throw new Refusal("a model's convolution cannot be exported", { notes: ["store the model as a .tw file"] });
  const [name, width] = [writer.declare(result), bytesEach(tensor)];
  const extents = extentsOf(tensor, writer);
  const described = axes.map((axis, at) => `{${extents[axis]}, ${strideOf(tensor, axis, writer)}, ${box[at]}}`);
  writer.line(`Descriptor ${name};`);
  writer.line(`TRY(describe(${name}, ${writer.of(tensor)}, ${width}, ${swizzleBytes}, {${described.join(", ")}}));`);
}

/** Writes a function that launches the kernels of `namespace`. All that may refuse the call comes before it clears a tensor. */
export function writeLaunches(program: ProgramOp, namespace: string, waveSize: number, writer: Writer): void {
  const parameters = passedTo(program).map((argument) => declaration(argument, writer));
  writer.block(`INLINE const char* run_${namespace}(${[...parameters, "Stream stream"].join(", ")})`, () => {
    // The requirements are yet to be checked, so nothing here relies on them.
    const facts = new IntegerFacts([]);
    const { operations } = program.body;
    for (const op of operations) writeHostOp(op, writer, facts);
    for (const tensor of tensorsOf(program).filter(isScratch)) allocate(tensor, writer);
    for (const op of operations) if (op.is(Descriptor)) describe(op, writer);
    for (const tensor of tensorsOf(program))
      if (describeTensor(tensor).parameter.zeroed)
        writer.line(`TRY(clear(${writer.of(tensor)}, ${bytesOf(tensor, writer)}, stream));`);
    for (const launch of launchesOf(program)) {
      const { symbol, warps, sharedBytes = 0, cluster, persistent, early = false, blocks } = launch;
      const shape = `{${[warps * waveSize, sharedBytes, cluster, persistent, early].join(", ")}}`;
      const values = parametersOf(launch).map((value) => writer.of(value));
      writer.line(
        `TRY(start<${namespace}::${symbol}>(${[shape, writer.of(blocks), "stream", ...values].join(", ")}));`,
      );
    }
    writer.line("return nullptr;");
  });
}
