/**
 * A grid as a C function, which runs a range of its points. Its parameters come as words of 64 bits:
 *
 *   a scalar    its value, and a float as an f64
 *   a tensor    the address of its first element │ the offsets of its lowest, and past its highest │ its strides
 */
import { constantOf, elementOf, isFloat, Refusal, type Value } from "@core/ir";
import { block } from "@dialect/gpu-layout";
import { Context, type Unit } from "./context.ts";
import { storedType, valueType } from "./scalars.ts";
import { emitRegion } from "./statements.ts";
import { type FaultSite, Writer } from "./writer.ts";

/** For each thread. */
const mostScratchBytes = 2 ** 30;

const isTensor = ({ type }: Value): boolean => type instanceof block.TensorType;

/** The grid's extents, then the other scalars from outside, and then the tensors. */
export function parametersOf(grid: block.GridOp): Value[] {
  const outside = [...new Set(grid.nested.flatMap(({ operands }) => operands))].filter(
    (value) => !value.isDefinedInside(grid),
  );
  const tensors = outside.filter(isTensor);
  const sizes = tensors.flatMap(block.sizesOf).filter((size) => typeof size !== "number");
  const scalars = new Set([...outside.filter((value) => !isTensor(value)), ...sizes]);
  return [...grid.extents, ...[...scalars].filter((value) => !grid.extents.includes(value)), ...tensors];
}

function declareParameters(context: Context, parameters: readonly Value[]): void {
  const { writer } = context;
  let words = 0;
  const next = (): string => `words[${words++}]`;
  for (const value of parameters) {
    if (!isTensor(value)) {
      const [dtype, word] = [elementOf(value.type), next()];
      if (constantOf(value) === undefined)
        context.name(value, writer.let(valueType(dtype), isFloat(dtype) ? `f64_of_bits(${word})` : word));
      continue;
    }
    const { parameter, sizes, facts } = block.describeTensor(value);
    const type = storedType(parameter.dtype);
    context.memories.set(value, {
      dtype: parameter.dtype,
      type,
      pointer: writer.let(`${type}*`, `(${type}*)${next()}`),
      reach: [writer.let("i64", next()), writer.let("i64", next())],
      strides: sizes.map(next).map((word, axis) => (axis === facts?.unitAxis ? 1 : writer.let("i64", word))),
      sizes: sizes.map((size) => (typeof size === "number" ? size : context.nameOf(size))),
      isConstant: parameter.role === "input",
    });
  }
}

export function emitKernel(
  name: string,
  grid: block.GridOp,
  unit: Unit,
  sites: FaultSite[],
): { text: string; scratchBytes: number } {
  const writer = new Writer(sites);
  const context = new Context(unit, writer, grid);
  declareParameters(context, parametersOf(grid));
  writer.line("for (i64 point = first; point < end; point++) {");
  let rest = "(u32)point";
  for (const [axis, extent] of [...grid.extents.entries()].reverse()) {
    const length = `(u32)${context.nameOf(extent)}`;
    context.name(grid.body.arguments[axis], writer.let("i64", axis > 0 ? `${rest} % ${length}` : rest));
    if (axis > 0) rest = writer.let("u32", `${rest} / ${length}`);
  }
  emitRegion(context, grid.body);
  const { declarations, body, scratchBytes } = writer.finish();
  if (scratchBytes > mostScratchBytes)
    throw new Refusal("the tiles that this grid holds at once take more than 1 GiB", {
      location: grid.location,
      notes: ["loop over smaller tiles, or give each to a block of its own"],
    });
  const head = `void ${name}(const i64* words, i64 first, i64 end, char* scratch, Fault* fault) {`;
  return { text: [head, ...declarations, ...body, "}}"].join("\n"), scratchBytes };
}
