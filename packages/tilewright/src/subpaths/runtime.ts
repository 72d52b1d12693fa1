/** Tensors, their files and their devices. It loads no compiler. */
export { type Device, type Report, readNpy, readSafetensors, Tensor, writeNpy, writeSafetensors } from "@core/runtime";
