/** Runs a kernel on its examples, and compares it with its reference. */
import { type DType, type DTypeName, isBigInteger, isFloat, Refusal, type Scalar } from "@core/ir";
import {
  type Comparison,
  compareTensors,
  type Device,
  isIncoming,
  Tensor,
  type Tolerance,
  withDerivedSizes,
} from "@core/runtime";
import type { Kernel } from "./kernel.ts";
import type { HostArray, SizesOf } from "./kernel-options.ts";
import type { Arguments, Declarations } from "./parameters.ts";

/** A few roundings' worth. An 8-bit float may be one step off. Integers must be exact. */
const defaultTolerances: Partial<Record<DTypeName, Tolerance>> = {
  f8e4m3: { rtol: 0.125, atol: 2 ** -9 },
  f8e5m2: { rtol: 0.25, atol: 2 ** -16 },
  f8e4m3fnuz: { rtol: 0.125, atol: 2 ** -10 },
  f8e5m2fnuz: { rtol: 0.25, atol: 2 ** -17 },
  f16: { rtol: 2e-3, atol: 2e-3 },
  bf16: { rtol: 1.6e-2, atol: 1.6e-2 },
  f32: { rtol: 1e-4, atol: 1e-4 },
  f64: { rtol: 1e-10, atol: 1e-10 },
};

export const toleranceOf = (options: { readonly tolerance?: Tolerance }, dtype: DType): Tolerance =>
  options.tolerance ?? defaultTolerances[dtype.name] ?? {};

/** Arguments of these sizes: what the kernel's `inputs` option makes, and seeded normal values for the rest. */
export function exampleArguments<P extends Declarations>(
  kernel: Kernel<P>,
  sizes: SizesOf<P>,
  device: Device,
): Arguments<P> {
  const { signature, options } = kernel;
  const all = withDerivedSizes(signature, sizes as Readonly<Record<string, number>>);
  const made: Record<string, unknown> = { ...all, ...options.inputs?.(all as SizesOf<P>, device) };
  const missing = signature.sizes.find((name) => made[name] === undefined);
  if (missing !== undefined) throw new Refusal(`this example of ${signature.name} lacks the size ${missing}`);
  for (const [seed, parameter] of signature.parameters.entries()) {
    if (!isIncoming(parameter) || made[parameter.name] !== undefined) continue;
    if (parameter.kind === "scalar" || !isFloat(parameter.dtype)) {
      throw new Refusal(`random values will not do for ${parameter.name}`, {
        notes: [`give the kernel the option inputs: (sizes, device) => ({ ${parameter.name}: … })`],
      });
    }
    const shape = parameter.shape.map((extent) => (typeof extent === "number" ? extent : Number(made[extent])));
    made[parameter.name] = Tensor.random(parameter.dtype, shape, device, { seed });
  }
  return made as Arguments<P>;
}

function onHost(argument: unknown, dtype: DType): HostArray | Scalar {
  if (argument instanceof Tensor) return { shape: argument.shape, values: argument.toArray() };
  return isBigInteger(dtype) ? BigInt(argument as Scalar) : Number(argument);
}

/** Calls the kernel once, and says for each output how near it came. */
export function compareWithReference<P extends Declarations>(
  typed: Kernel<P>,
  typedArgs: Arguments<P>,
  device?: Device,
): Record<string, Comparison> {
  const [kernel, args] = [typed as unknown as Kernel, typedArgs as Arguments<Declarations>];
  const { signature, options } = kernel;
  if (!options.reference) {
    throw new Refusal(`${signature.name} has no reference`, { notes: ["attach one with withOptions({ reference })"] });
  }
  // These are read first, since the call changes the in-out tensors.
  const given = signature.parameters.filter(isIncoming);
  const inputs = Object.fromEntries(given.map(({ name, dtype }) => [name, onHost(args[name], dtype)]));
  const outputs = kernel(args, device);
  const expected = options.reference(inputs, sizesIn(kernel, { ...args, ...outputs }));
  const compare = (name: string, output: Tensor): Comparison => {
    if (!expected[name]) throw new Refusal(`the reference of ${signature.name} gives no ${name}`);
    return compareTensors(output, expected[name], toleranceOf(options, output.dtype));
  };
  return Object.fromEntries(Object.entries(outputs).map(([name, output]) => [name, compare(name, output)]));
}

/** The named sizes that these arguments state, or that their tensors have. */
export function sizesIn(
  { signature }: Pick<Kernel, "signature">,
  args: Arguments<Declarations>,
): Record<string, number> {
  const sizes = new Map(signature.sizes.filter((name) => name in args).map((name) => [name, Number(args[name])]));
  for (const parameter of signature.parameters) {
    const tensor = args[parameter.name];
    if (parameter.kind !== "tensor" || !(tensor instanceof Tensor)) continue;
    for (const [axis, extent] of parameter.shape.entries())
      if (typeof extent === "string") sizes.set(extent, tensor.shape[axis]);
  }
  return withDerivedSizes(signature, Object.fromEntries(sizes));
}
