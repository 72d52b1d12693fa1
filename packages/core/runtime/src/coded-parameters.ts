/** A program takes a tensor of a coded type as its bytes. Where the length of its rows is a size, their length in bytes is one more. */
import { isCoded, u8 } from "@core/ir";
import type { Argument } from "./device.ts";
import type { Extent, Parameter, Signature, TensorParameter } from "./signature.ts";
import { Tensor } from "./tensor.ts";

const isCodedTensor = (parameter: Parameter): parameter is TensorParameter =>
  parameter.kind === "tensor" && isCoded(parameter.dtype);

function shapeInBytes({ dtype, shape }: TensorParameter): readonly Extent[] {
  const [row, perByte] = [shape[shape.length - 1], 8 / dtype.bits];
  return perByte === 1
    ? shape
    : shape.with(-1, typeof row === "number" ? Math.ceil(row / perByte) : `${row}_${dtype.bits}bit_bytes`);
}

/** The sizes that are added, each with the position of a tensor whose rows it measures. */
const addedSizes = ({ parameters, sizes }: Signature): Map<string, number> =>
  new Map(
    parameters.flatMap((parameter, at) =>
      isCodedTensor(parameter) && parameter.dtype.bits < 8 && sizes.includes(parameter.shape.at(-1) as string)
        ? [[shapeInBytes(parameter).at(-1) as string, at] as const]
        : [],
    ),
  );

export const inBytes = (signature: Signature): Signature => ({
  name: signature.name,
  parameters: signature.parameters.map((each) =>
    isCodedTensor(each) ? { ...each, dtype: u8, shape: shapeInBytes(each) } : each,
  ),
  sizes: [...signature.sizes, ...addedSizes(signature).keys()],
});

/** Turns the arguments of `signature` into those of `inBytes(signature)`. */
export function argumentsInBytes(signature: Signature): (args: readonly Argument[]) => readonly Argument[] {
  if (!signature.parameters.some(isCodedTensor)) return (args) => args;
  const measured = [...addedSizes(signature).values()];
  return (args) => {
    const bytes = args.map((each) => (each instanceof Tensor && isCoded(each.dtype) ? each.bitcast(u8) : each));
    return [...bytes, ...measured.map((at) => (bytes[at] as Tensor).shape.at(-1) as number)];
  };
}
