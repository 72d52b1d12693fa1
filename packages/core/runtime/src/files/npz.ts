/** NumPy's format for named arrays: a zip archive of `.npy` files, which may be compressed. */
import { Refusal } from "@core/ir";
import Zip from "adm-zip";
import type { Device } from "../device.ts";
import type { Opened } from "../opened.ts";
import type { Tensor } from "../tensor.ts";
import { type ArchiveReader, allTensors } from "./archive.ts";
import { parseNpy } from "./npy.ts";
import { checkLength, fileInMemory, readTensorFile } from "./tensor-file.ts";

function unzipping<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw new Refusal("this is not a .npz file, or it is cut off or damaged", { notes: [(error as Error).message] });
  }
}

function readMember(member: Zip.IZipEntry, name: string, device: Device): Opened<Tensor> {
  checkLength(name, member.header.size);
  const tensor = parseNpy(fileInMemory(unzipping(() => member.getData())), device);
  return tensor.missing === undefined ? tensor : { missing: `${name}: ${tensor.missing}` };
}

export const withNpz: ArchiveReader = (path, device, use) =>
  readTensorFile(path, (file) => {
    const bytes = file.read(0, file.byteLength, "the archive");
    const members = unzipping(() => new Zip(bytes, { noSort: true }).getEntries());
    const arrays = members.filter(({ entryName }) => /\.npy$/i.test(entryName) && !entryName.startsWith("__MACOSX/"));
    if (arrays.length === 0 && members.length > 0) throw new Refusal("this zip archive holds no .npy file");
    const named = arrays.map((member) => [member.entryName.slice(0, -".npy".length), member] as const);
    return use(new Map(named.map(([name, member]) => [name, () => readMember(member, name, device)])));
  });

/**
 * Reads every array that `numpy.savez` or `savez_compressed` wrote, by its name. One of an element type that is not supported is
 * left out, with a warning, and is refused if it is asked for.
 */
export function readNpz(path: string, device: Device): Record<string, Tensor> {
  return withNpz(path, device, (archive) => allTensors(path, archive));
}
