/** Tensors, their files and their devices. It loads no compiler. */
export {
  type Device,
  type Report,
  readNpy,
  readNpz,
  readSafetensors,
  Tensor,
  writeNpy,
  writeSafetensors,
} from "@core/runtime";
