/** The host's side of a lowered program in C++. `launch-plan.ts` writes the same in JavaScript. */
import { arith, elementOf, IntegerFacts, isNarrow, isNumeric, type Operation, Refusal, type Value } from "@core/ir";
import { describeTensor, type ProgramOp, Require, Stride } from "../block/program.ts";
import { writeArithmetic } from "../source/arithmetic.ts";
import { scalarType, type Writer } from "../source/writer.ts";
import { launchesOf, parametersOf } from "../thread/launch-plan.ts";
import { Descriptor } from "../thread/ops.ts";

/** Any text as a C string. An octal escape has three digits, so it takes no character after it. */
export const quoted = (text: string): string =>
  `"${Buffer.from(text)
    .toString("latin1")
    .replace(/[^ -~]|["\\?]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`)}"`;

export const extentsOf = (tensor: Value, writer: Writer): string[] =>
  describeTensor(tensor).sizes.map((size) => (typeof size === "number" ? `${size}ll` : writer.of(size)));

export const bytesEach = (tensor: Value): number => describeTensor(tensor).parameter.dtype.bits / 8;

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
  else if (op.is(Descriptor)) {
    const { tensor, axes, box, swizzleBytes } = op;
    const [name, width] = [writer.declare(op.result), bytesEach(tensor)];
    const extents = extentsOf(tensor, writer);
    const described = axes.map((axis, at) => `{${extents[axis]}, ${strideOf(tensor, axis, writer)}, ${box[at]}}`);
    writer.line(`Descriptor ${name};`);
    writer.line(`TRY(describe(${name}, ${writer.of(tensor)}, ${width}, ${swizzleBytes}, {${described.join(", ")}}));`);
  } else if (op.definition.elementwise && !op.is(arith.Constant)) writeArithmetic(op, writer, facts);
}

function checkScalars({ body }: ProgramOp): void {
  const values = [...body.arguments, ...body.operations.flatMap((op) => op.results)];
  const narrow = values.find(({ type }) => type.kind === "scalar" && isNumeric(type) && isNarrow(elementOf(type)));
  if (narrow)
    throw new Refusal(
      `this kernel has a scalar of ${elementOf(narrow.type).name} outside its grids, and C has no such arithmetic`,
      {
        location: narrow.producer?.location,
        notes: ["take a scalar of 32 bits, and convert it inside the grid"],
      },
    );
}

/** Writes a function that checks the program's requirements, and then launches the kernels of `namespace`. */
export function writeLaunches(program: ProgramOp, namespace: string, waveSize: number, writer: Writer): void {
  checkScalars(program);
  const parameters = program.body.arguments.map((argument) => declaration(argument, writer));
  writer.block(`INLINE const char* run_${namespace}(${[...parameters, "Stream stream"].join(", ")})`, () => {
    // The requirements are yet to be checked, so nothing here relies on them.
    const facts = new IntegerFacts([]);
    for (const op of program.body.operations) writeHostOp(op, writer, facts);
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
