/** Calls of a kernel on made-up values. */
import { reference as oracle } from "@backend/cpu";
import { Refusal } from "@core/ir";
import { type Comparison, type Device, Tensor, withDerivedSizes } from "@core/runtime";
import { exampleArguments, type Kernel } from "@frontend/tracer";

export type Sizes = Readonly<Record<string, number>>;
export type Call = Parameters<Kernel>[0];

/** A tensor for each output. Its bits are all ones, a NaN, so that an element left unwritten shows. */
export function blankOutputs(kernel: Kernel, stated: Sizes, device: Device): Record<string, Tensor> {
  const sizes = withDerivedSizes(kernel.signature, stated);
  const outputs = kernel.signature.parameters.flatMap((parameter) => {
    if (parameter.kind !== "tensor" || parameter.role !== "output") return [];
    const shape = parameter.shape.map((extent) => (typeof extent === "number" ? extent : sizes[extent]));
    const tensor = Tensor.empty(parameter.dtype, shape, device);
    device.fill(tensor.storage, 0, tensor.storage.byteLength, 0xff);
    return [[parameter.name, tensor] as const];
  });
  return Object.fromEntries(outputs);
}

export function exampleCall(kernel: Kernel, sizes: Sizes, device: Device): Call {
  const given = exampleArguments(kernel, sizes, device);
  return { ...blankOutputs(kernel, sizes, device), ...given };
}

/** Says where an output is wrong, if it is. */
export function faultIn(name: string, { mismatches, firstMismatch: first }: Comparison): string | undefined {
  const others = mismatches > 1 ? `, and ${mismatches - 1} more are wrong` : "";
  return first && `${name}[${first.coordinates.join(", ")}] is ${first.actual}, not ${first.expected}${others}`;
}

/** The kernel itself if it has a reference. Else the device `reference`, which runs no pass, stands in for one. */
export function withReference(kernel: Kernel, device: Device): Kernel {
  const { name, parameters } = kernel.signature;
  if (kernel.options.reference) return kernel;
  if (device === oracle) {
    throw new Refusal(`${name} has no reference`, {
      notes: ["attach one with withOptions({ reference }), or choose another device to compare with this one"],
    });
  }
  const exact = kernel.withOptions({ fastMath: false });
  return kernel.withOptions({
    reference(inputs, sizes) {
      const args = parameters.flatMap(({ name, dtype }) => {
        const input = inputs[name];
        if (input === undefined) return [];
        return [
          [name, typeof input === "object" ? Tensor.from(dtype, input.shape, input.values, oracle) : input] as const,
        ];
      });
      const outputs = Object.entries(exact({ ...sizes, ...Object.fromEntries(args) }, oracle));
      return Object.fromEntries(outputs.map(([name, tensor]) => [name, tensor.toArray()]));
    },
  });
}
