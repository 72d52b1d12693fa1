/** Files of several named tensors, of which some may have element types that we lack. */
import { Refusal } from "@core/ir";
import type { Device } from "../device.ts";
import type { Opened } from "../opened.ts";
import type { Tensor } from "../tensor.ts";

/** Each tensor is read only when it is asked for. What is missing is its element type, and anything else is thrown. */
export type Archive = ReadonlyMap<string, () => Opened<Tensor>>;

/** Opens a file for `use`, after which nothing can be read from it. */
export type ArchiveReader = <Result>(path: string, device: Device, use: (archive: Archive) => Result) => Result;

/** A tensor that cannot be read is left out of any listing, and is refused when it is asked for by name. */
export function allTensors(path: string, archive: Archive): Record<string, Tensor> {
  const tensors: Record<string, Tensor> = {};
  const lacking: string[] = [];
  for (const [name, read] of archive) {
    const tensor = read();
    if (tensor.missing === undefined) {
      Object.defineProperty(tensors, name, {
        value: tensor.value,
        enumerable: true,
        writable: true,
        configurable: true,
      });
      continue;
    }
    lacking.push(tensor.missing);
    const get = (): never => {
      throw new Refusal(`${path}: ${tensor.missing}`);
    };
    Object.defineProperty(tensors, name, { get, configurable: true });
  }
  if (lacking.length > 0) {
    const leftOut = lacking.length > 1 ? `it and ${lacking.length - 1} more are` : "it is";
    process.emitWarning(`${path}: ${lacking[0]}, so ${leftOut} left out`, { code: "TILEWRIGHT_UNREAD_TENSOR" });
  }
  return tensors;
}
