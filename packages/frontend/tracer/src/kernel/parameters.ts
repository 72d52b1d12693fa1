/** How a kernel declares its parameters, and the types that follow for its body and for its callers. */
import { callerLocation, type DType, index, isCoded, type Location, refuse } from "@core/ir";
import {
  formulasAmong,
  namesInFormula,
  type Parameter,
  type Signature,
  sizeLimit,
  type Tensor,
  type TensorRole,
} from "@core/runtime";
import { checkOptions, option, optionsOf } from "../values/options.ts";
import { checkDType } from "../values/promotion.ts";
import type { Tile, View } from "../values/traced.ts";

/** A named size that the body sees as a JavaScript number. The kernel is traced again for each value. */
export interface StaticSize<Name extends string = string> {
  readonly static: Name;
}

export type DeclaredShape = readonly (number | string | StaticSize)[];

type Role = TensorRole | "scalar";

/** One parameter of a kernel, as `T.input`, `T.output`, `T.inout`, `T.scratch` or `T.scalar` gives it. */
export interface Declaration<
  R extends Role = Role,
  D extends DType = DType,
  Shape extends DeclaredShape = DeclaredShape,
> {
  readonly role: R;
  readonly dtype: D;
  readonly shape: Shape;
  readonly zeroed: boolean;
  /** @internal */
  readonly location?: Location;
}

export type Declarations = Readonly<Record<string, Declaration>>;

// These test single fields, and never a whole declaration, so that they resolve where the element type is generic.
type NamesOf<P extends Declarations, R extends Role> = {
  [Name in keyof P]: P[Name]["role"] extends R ? Name : never;
}[keyof P];
type ExtentsOf<P extends Declarations> = P[keyof P]["shape"][number];
type StaticNames<P extends Declarations> = Extract<ExtentsOf<P>, StaticSize>["static"];
type SizeNames<P extends Declarations> = Extract<ExtentsOf<P>, string> | StaticNames<P>;

export type InputNames<P extends Declarations> = NamesOf<P, "input" | "inout" | "scalar">;
export type OutputNames<P extends Declarations> = NamesOf<P, "output" | "inout">;

type ScalarArgument<D extends DType> = D["name"] extends "bool"
  ? boolean | number
  : D["name"] extends "i64" | "u64"
    ? bigint | number
    : number;
type ArgumentFor<Declared extends Declaration> = Declared["role"] extends "scalar"
  ? ScalarArgument<Declared["dtype"]>
  : Tensor<Declared["dtype"]>;

type Formula = `${string}${"+" | "-" | "*" | "/"}${string}`;

/** The value of each named size. One that is a formula in the others may be left out. */
export type Sizes<P extends Declarations> = { readonly [Name in Exclude<SizeNames<P>, Formula>]: number } & {
  readonly [Name in Extract<SizeNames<P>, Formula>]?: number;
};

/** What a caller passes. An output may be left out, and a size need be given only if no tensor passed has it. */
export type Arguments<P extends Declarations> = string extends keyof P
  ? Readonly<Record<string, Tensor | number | bigint | boolean | undefined>>
  : { readonly [Name in InputNames<P>]: ArgumentFor<P[Name]> } & {
      readonly [Name in NamesOf<P, "output">]?: ArgumentFor<P[Name]>;
    } & Partial<Sizes<P>>;

export type Outputs<P extends Declarations> = string extends keyof P
  ? Record<string, Tensor>
  : { [Name in OutputNames<P>]: Tensor<P[Name]["dtype"]> };

export type Body<P extends Declarations> = (
  parameters: { readonly [Name in keyof P]: P[Name]["role"] extends "scalar" ? Tile : View },
  sizes: { readonly [Name in SizeNames<P>]: Name extends StaticNames<P> ? number : Tile },
) => void;

export interface Clearing {
  /** Clears the tensor before the first launch. */
  readonly zeroed?: boolean;
}

const clearing = optionsOf({ zeroed: option.flag });

function tensor<R extends TensorRole, D extends DType, Shape extends DeclaredShape>(
  role: R,
  dtype: D,
  shape: Shape,
  options: Clearing = {},
): Declaration<R, D, Shape> {
  const { zeroed = false } = checkOptions(clearing, options, "a tensor parameter");
  if (checkDType(dtype) === index) refuse("a tensor cannot hold index", "use i32 or i64");
  const isExtent = (extent: DeclaredShape[number]): boolean =>
    typeof extent === "number"
      ? Number.isInteger(extent) && extent >= 0 && extent <= sizeLimit
      : typeof extent === "string" || typeof extent?.static === "string";
  if (!Array.isArray(shape) || !shape.every(isExtent)) {
    refuse('a tensor\'s shape is a list of whole numbers and names of sizes, such as ["M", 64]');
  }
  const row = shape.at(-1) ?? 1;
  if (typeof row === "number" && (row * dtype.bits) % 8 !== 0 && isCoded(dtype))
    refuse(`a row of ${row} elements of ${dtype.name} is not whole bytes`, "pad the last axis");
  return { role, dtype, shape, zeroed, location: callerLocation() };
}

export const declarations = {
  /** The caller's, only read. */
  input: <D extends DType, const Shape extends DeclaredShape>(dtype: D, shape: Shape) => tensor("input", dtype, shape),
  /** The caller's if given, and else allocated. */
  output: <D extends DType, const Shape extends DeclaredShape>(dtype: D, shape: Shape, options?: Clearing) =>
    tensor("output", dtype, shape, options),
  /** The caller's, read and written. */
  inout: <D extends DType, const Shape extends DeclaredShape>(dtype: D, shape: Shape) => tensor("inout", dtype, shape),
  /** Allocated for one call, and never seen by the caller. */
  scratch: <D extends DType, const Shape extends DeclaredShape>(dtype: D, shape: Shape, options?: Clearing) =>
    tensor("scratch", dtype, shape, options),
  scalar<D extends DType>(dtype: D): Declaration<"scalar", D, []> {
    if (isCoded(checkDType(dtype))) refuse(`a scalar parameter cannot be ${dtype.name}`, "pass it as i32 or f32");
    return { role: "scalar", dtype, shape: [], zeroed: false };
  },
  /** Marks a size, in any one of the shapes that have it, as known while tracing. */
  static: <const Name extends string>(name: Name): StaticSize<Name> => ({ static: name }),
};

/** A signature whose last sizes are `staticSizes`. */
export interface KernelSignature extends Signature {
  readonly staticSizes: readonly string[];
}

export function signatureFor(name: string, declared: Declarations): KernelSignature {
  const parameters = Object.entries(declared).map(([name, declaration]): Parameter => {
    if (!declaration?.role) refuse(`declare ${name} with T.input, T.output, T.inout, T.scratch or T.scalar`);
    const { dtype, role, zeroed } = declaration;
    if (role === "scalar") return { kind: "scalar", name, dtype };
    const shape = declaration.shape.map((extent) => (typeof extent === "object" ? extent.static : extent));
    return { kind: "tensor", name, dtype, shape, role, zeroed };
  });
  const extents = Object.values(declared).flatMap(({ shape }) => shape);
  const marked = extents.flatMap((extent) => (typeof extent === "object" ? extent.static : []));
  const formulas = formulasAmong([...marked, ...extents.filter((extent) => typeof extent === "string")]);
  const follows = [...formulas].filter(([, formula]) => namesInFormula(formula).every((size) => marked.includes(size)));
  const staticSizes = [...new Set([...marked, ...follows.map(([size]) => size)])];
  const dynamic = new Set(
    extents.filter((extent) => typeof extent === "string").filter((size) => !staticSizes.includes(size)),
  );
  const sizes = [...dynamic, ...staticSizes];
  const clash = sizes.find((size) => Object.hasOwn(declared, size));
  if (clash !== undefined) refuse(`${clash} names both a parameter and a size`);
  return { name, parameters, sizes, staticSizes };
}

/** The signature of one trace, in which each static size has become its value. */
export function specialise(
  { name, parameters, sizes, staticSizes }: KernelSignature,
  values: readonly number[],
): Signature {
  const resolve = (extent: number | string): number | string =>
    typeof extent === "string" ? (values[staticSizes.indexOf(extent)] ?? extent) : extent;
  return {
    name,
    parameters: parameters.map((parameter) =>
      parameter.kind === "tensor" ? { ...parameter, shape: parameter.shape.map(resolve) } : parameter,
    ),
    sizes: sizes.slice(0, sizes.length - staticSizes.length),
  };
}
