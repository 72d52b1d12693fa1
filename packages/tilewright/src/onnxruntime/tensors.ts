/** ONNX Runtime's tensors as ours, and back. */
import { cpu } from "@backend/cpu";
import { bool, type DType, f16, f32, f64, i4, i8, i16, i32, i64, Refusal, u4, u8, u16, u32, u64 } from "@core/ir";
import { storedElements, Tensor } from "@core/runtime";
import type * as OnnxRuntime from "onnxruntime-common";

/** One copy of onnxruntime-common. */
export type Api = Pick<typeof OnnxRuntime, "InferenceSession" | "Tensor" | "registerBackend">;

type Type = Exclude<OnnxRuntime.Tensor.Type, "string">;

const types: Readonly<Record<Type, DType>> = {
  ...{ bool, float16: f16, float32: f32, float64: f64 },
  ...{ int4: i4, int8: i8, int16: i16, int32: i32, int64: i64 },
  ...{ uint4: u4, uint8: u8, uint16: u16, uint32: u32, uint64: u64 },
};

export function typeOf(dtype: DType | undefined, name: string): Type {
  const type = (Object.keys(types) as Type[]).find((each) => types[each] === dtype);
  if (type) return type;
  throw new Refusal(
    `${JSON.stringify(name)} is ${dtype?.name ?? "no tensor of a stated type"}, which ONNX Runtime's API cannot hold`,
    {
      notes: ["loadModel takes such a model"],
    },
  );
}

/** Those whose elements are still ours alone. Once they have been read, they may have been changed. */
const resident = new WeakMap<OnnxRuntime.Tensor, Tensor>();

export const residentIn = (tensor: OnnxRuntime.Tensor): Tensor | undefined => resident.get(tensor);

export function copyOf({ type, dims, data }: OnnxRuntime.Tensor, name: string): Tensor {
  if (type === "string" || Array.isArray(data))
    throw new Refusal(`the input ${JSON.stringify(name)} holds strings, which are not supported`);
  return Tensor.fromBytes(types[type], dims, new Uint8Array(data.buffer, data.byteOffset, data.byteLength), cpu);
}

/** Halves are their bits, and packed elements their bytes. */
const dataOf = (tensor: Tensor) => storedElements(tensor.dtype, tensor.toBytes().buffer) as Float32Array;

/** It disposes of `tensor`. */
export function onHost(api: Api, tensor: Tensor, name: string): OnnxRuntime.Tensor {
  using taken = tensor;
  return new api.Tensor(typeOf(taken.dtype, name) as "float32", dataOf(taken), taken.shape);
}

/** Those that the API lets a GPU's buffer hold. */
export const canStay = (dtype: DType | undefined): boolean =>
  [f16, f32, i32, i64, u32, u8, bool].some((each) => each === dtype);

/** It stays where it is. The API would refuse its `data`, which here is read when it is first asked for. */
export function inPlace(api: Api, tensor: Tensor, name: string): OnnxRuntime.Tensor {
  let data: Float32Array | undefined;
  const read = (): Float32Array => {
    resident.delete(wrapped);
    data ??= dataOf(tensor);
    return data;
  };
  const wrapped: OnnxRuntime.Tensor = api.Tensor.fromGpuBuffer(tensor as unknown as OnnxRuntime.Tensor.GpuBufferType, {
    dataType: typeOf(tensor.dtype, name) as "float32",
    dims: tensor.shape,
    download: async () => read(),
    dispose: () => tensor.dispose(),
  });
  resident.set(wrapped, tensor);
  return Object.defineProperty(wrapped, "data", { get: read });
}
