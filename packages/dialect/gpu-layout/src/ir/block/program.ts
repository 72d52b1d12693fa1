/**
 * The outside of a block program: its signature, what it requires, and its launches.
 *
 *   block.program {version = 1, symbol = "scale", parameters = […], sizes = ["N"]} do (%x: tensor<f32, 1>, %N: index) {
 *     …scalar arithmetic and requirements, which the host evaluates…
 *     block.grid [%blocks] {warps = 4} do (%i: index) {
 *       …what one block does…
 *     }
 *   }
 */
import {
  arith,
  attribute,
  between,
  bool,
  defineOp,
  elementOf,
  exactly,
  type Guard,
  IntegerFacts,
  index,
  isCoded,
  isNumeric,
  type Location,
  type Operation,
  type OpOf,
  ordered,
  sameType,
  type Type,
  type Value,
} from "@core/ir";
import {
  narrowLimit,
  type Parameter,
  type Signature,
  sizeLimit,
  type TensorFacts,
  type TensorParameter,
} from "@core/runtime";
import { TensorType } from "./types.ts";
import { Unfold } from "./unfold.ts";

const { boolean, count, dtype, either, integer, listOf, oneOf, optional, record, string } = attribute;

/** The version of the block level's text form, which users may store. */
export const formatVersion = 1;

const tensorParameter = record({
  kind: oneOf("tensor"),
  name: string,
  dtype,
  shape: listOf(either(integer, string)),
  role: oneOf("input", "output", "inout", "scratch"),
  zeroed: boolean,
});
const scalarParameter = record({ kind: oneOf("scalar"), name: string, dtype });

export type CompilerOptions = {
  /** Allows approximate division and functions, flushing subnormals, and fusing a product with a sum. */
  readonly fastMath?: boolean;
  /** The most registers that a thread may use. */
  readonly maxRegisters?: number;
  /** Whether warps that only copy hand their registers to those that compute. On by default. */
  readonly registerHandOver?: boolean;
  /** Whether groups of warps start their products in turn, where arithmetic follows them. On by default. */
  readonly takeTurns?: boolean;
  /** Whether a short loop, or one of a single group of warps, gives up stages and registers to other blocks. On by default. */
  readonly shareMultiprocessors?: boolean;
  /** Whether the warps that only copy also issue gathers, which leaves a grid's other copies to the engine. On by default. */
  readonly gatherInProducer?: boolean;
  /** Where the target can, blocks are launched and set up while the launch before still runs. They touch no tensor until it ends. */
  readonly earlyLaunch?: boolean;
  /** The names of tensors that the L2 cache should give up first, and last, where a copy engine moves them. */
  readonly evictFirst?: readonly string[];
  readonly evictLast?: readonly string[];
};

const compilerOptions: Guard<CompilerOptions> = record({
  fastMath: optional(boolean),
  maxRegisters: optional(count),
  registerHandOver: optional(boolean),
  takeTurns: optional(boolean),
  shareMultiprocessors: optional(boolean),
  gatherInProducer: optional(boolean),
  earlyLaunch: optional(boolean),
  evictFirst: optional(listOf(string)),
  evictLast: optional(listOf(string)),
});

const message = record({
  kind: oneOf("print", "assert"),
  text: string,
  location: optional(record({ file: string, line: integer, column: integer })),
  gridRank: integer,
  shape: listOf(count),
  dtypes: listOf(dtype),
});

const tensorFacts = record({
  ...{ unitAxis: integer, alignment: count, wide: boolean },
  ...{ long: optional(boolean), strides: optional(listOf(integer)) },
});

const typeOfParameter = (parameter: Parameter): Type =>
  parameter.kind === "tensor" ? new TensorType(parameter.dtype, parameter.shape.length) : parameter.dtype;

/** The body's arguments are the parameters, and then the named sizes. */
export const Program = defineOp("block.program", {
  attributes: {
    version: oneOf(formatVersion),
    symbol: string,
    parameters: listOf(either(tensorParameter, scalarParameter)),
    sizes: listOf(string),
    options: optional(compilerOptions),
    /** The tensors that no earlier launch can still write, such as a model's weights. An early launch reads them at once. */
    settled: optional(listOf(string)),
    /** What is known of each tensor, once the program is specialised to a variant. */
    variant: optional(listOf(tensorFacts)),
    /** Its prints and assertions, once they write to a journal, which is then its last parameter. */
    messages: optional(listOf(message)),
  },
  regions: ["body"],
  verify({ parameters, sizes, body }) {
    const expected = [...parameters.map(typeOfParameter), ...sizes.map(() => index)];
    if (
      expected.length !== body.arguments.length ||
      expected.some((type, at) => !sameType(type, body.arguments[at].type))
    ) {
      return "its body takes one argument for each parameter, and then an index for each size";
    }
    const extents = parameters.flatMap((parameter) => (parameter.kind === "tensor" ? parameter.shape : []));
    const unknown = extents.find((extent) => (typeof extent === "string" ? !sizes.includes(extent) : extent < 0));
    if (unknown !== undefined) return `${unknown} is not one of its sizes`;
    const types = body.owner.nested.flatMap(({ results }) => results.map(({ type }) => type));
    const coded = [...parameters.map(({ dtype }) => dtype), ...types.filter(isNumeric).map(elementOf)].find(isCoded);
    if (coded) return `a block program cannot hold ${coded.name}: it takes the bytes, as u8`;
    const stray = body.operations.find((op) => !op.definition.boundary && !isHostOp(op));
    return stray && `${stray.name} can stand only inside a grid`;
  },
  fact({ parameters, sizes, variant = [] }, value) {
    const name = sizes[value.position - parameters.length];
    if (name === undefined) return undefined;
    const tensors = parameters.filter((parameter) => parameter.kind === "tensor");
    let [greatest, divisor] = [sizeLimit, 1];
    for (const [at, { wide, unitAxis, alignment }] of variant.entries()) {
      const { shape, dtype } = tensors[at];
      if (!wide && shape.includes(name)) greatest = narrowLimit;
      if (shape[unitAxis] === name) divisor = Math.max(divisor, (alignment * 8) / dtype.bits);
    }
    return between(0, greatest, divisor);
  },
});
export type ProgramOp = OpOf<typeof Program>;

/** Gives a specialised program one more tensor, after its other parameters. */
export function addTensorParameter(program: ProgramOp, parameter: TensorParameter, facts: TensorFacts): Value {
  const { parameters, variant = [], body } = program;
  const sizes = body.arguments.splice(parameters.length);
  const tensor = body.addArgument(typeOfParameter(parameter), parameter.name);
  body.arguments.push(...sizes);
  program.attributes = {
    ...program.attributes,
    parameters: [...parameters, { ...parameter }],
    variant: [...variant, { ...facts }],
  };
  return tensor;
}

/** A detached program with an empty body. */
export function createProgram(
  { name, parameters, sizes }: Signature,
  options?: CompilerOptions,
  location?: Location,
): ProgramOp {
  const fields = { version: formatVersion, symbol: name, parameters, sizes, options } as const;
  const program = Program.create(fields, undefined, location);
  for (const parameter of parameters) program.body.addArgument(typeOfParameter(parameter), parameter.name);
  for (const size of sizes) program.body.addArgument(index, size);
  return program;
}

export const signatureOf = ({ symbol, parameters, sizes }: ProgramOp): Signature => ({
  name: symbol,
  parameters,
  sizes,
});

/** Refuses the call, before any launch, unless `condition` holds. The compiler then relies on it. */
export const Require = defineOp("block.require", {
  operands: { condition: "one" },
  attributes: { message: string },
  verify: (op) =>
    (op.condition.type !== bool && "its condition is one bool") ||
    (!op.parent?.is(Program) && "it stands outside every grid"),
  effects: ordered,
});

export const fixedStride = (facts: TensorFacts | undefined, axis: number): number | undefined =>
  facts?.unitAxis === axis ? 1 : facts?.strides?.[axis] || undefined;

/** A tensor's stride along an axis, in elements. That of an axis of length 1 is not specified. */
export const Stride = defineOp("block.stride", {
  operands: { tensor: "one" },
  attributes: { axis: integer },
  results: () => [index],
  verify: ({ tensor, axis }) =>
    !(tensor.type instanceof TensorType && axis >= 0 && axis < tensor.type.rank) && "it takes an axis of a tensor",
  fact({ tensor, axis }) {
    const { facts, parameter } = describeTensor(tensor);
    if (!facts) return undefined;
    const known = fixedStride(facts, axis);
    if (known !== undefined) return exactly(known);
    const limit = Number.MAX_SAFE_INTEGER;
    return between(-limit, limit, (facts.alignment * 8) / parameter.dtype.bits);
  },
});

/**
 * One launch: the body runs once for each point of the extents, in any order and side by side, with the point as its
 * arguments. Launches run in order. There are at most 2^31 − 1 points, and none if an extent is not positive.
 */
export const Grid = defineOp("block.grid", {
  boundary: true,
  operands: { extents: "many" },
  attributes: {
    /** The warps that compute. The compiler may add others that copy. */
    warps: count,
    /** Launches only as many blocks as the card holds at once, each of which loops over points. */
    persistent: optional(boolean),
    /** How many blocks share each point, splitting its tiles among them. It never changes what the grid computes. */
    cluster: optional(oneOf(1, 2, 4, 8)),
  },
  regions: ["body"],
  verify: (op) =>
    (!op.parent?.is(Program) && "grids do not nest") ||
    ((op.body.arguments.length !== op.extents.length ||
      [...op.extents, ...op.body.arguments].some(({ type }) => type !== index)) &&
      "it has one index argument for each extent, which is an index too"),
  fact({ extents }, value, facts) {
    const extent = extents[value.position];
    return { ...between(0, Math.max(0, Math.min(facts.of(extent).greatest, sizeLimit) - 1)), below: extent };
  },
});
export type GridOp = OpOf<typeof Grid>;

/** Whether the host can evaluate the op, before any launch. */
export function isHostOp(op: Operation): boolean {
  const isScalar = (op.definition.elementwise || op.is(arith.Constant)) && op.result.type.kind === "scalar";
  const describesTensor = op.operands.length === 1 && op.operands[0].type instanceof TensorType;
  return isScalar || describesTensor || op.is(Require);
}

export type Eviction = "first" | "last";

export interface TensorDescription {
  readonly parameter: TensorParameter;
  /** Each axis's size: a number, or the program's argument for a named size. */
  readonly sizes: readonly (Value | number)[];
  /** Undefined until the program is specialised. */
  readonly facts: TensorFacts | undefined;
  readonly isSettled: boolean;
  readonly eviction: Eviction | undefined;
}

export function describeTensor(tensor: Value): TensorDescription {
  const unfold = tensor.definedBy(Unfold);
  if (unfold) {
    const images = describeTensor(unfold.images);
    return { ...images, sizes: [unfold.pixels, ...unfold.taps, images.sizes[3]] };
  }
  const program = tensor.region.owner;
  const parameter = program.is(Program) && !tensor.producer ? program.parameters[tensor.position] : undefined;
  if (parameter?.kind !== "tensor" || !program.is(Program)) throw new TypeError("expected a tensor parameter");
  const { parameters, sizes, variant, body, options, settled = [] } = program;
  const sizeOf = (name: string): Value => body.arguments[parameters.length + sizes.indexOf(name)];
  return {
    parameter,
    sizes: parameter.shape.map((extent) => (typeof extent === "number" ? extent : sizeOf(extent))),
    facts: variant?.[parameters.filter(({ kind }) => kind === "tensor").indexOf(parameter)],
    isSettled: settled.includes(parameter.name),
    eviction: options?.evictFirst?.includes(parameter.name)
      ? "first"
      : options?.evictLast?.includes(parameter.name)
        ? "last"
        : undefined,
  };
}

/** The facts that hold inside the program's grids, its requirements included. */
export const factsOf = (program: ProgramOp): IntegerFacts =>
  new IntegerFacts(program.body.operations.flatMap((op) => (op.is(Require) ? [op.condition] : [])));
