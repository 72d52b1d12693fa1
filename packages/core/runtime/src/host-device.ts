import { type Operation, Refusal } from "@core/ir";
import type { Device, Executable, TargetInfo } from "./device.ts";
import { type StoredElements, storedElements } from "./elements.ts";
import type { Variant } from "./signature.ts";
import { OutOfMemory, Storage } from "./storage.ts";
import type { Tensor } from "./tensor.ts";
import { summarizeTimes, type Timing, type TimingOptions } from "./timing.ts";

/** Memory that JavaScript reaches directly. The buffer's start counts as aligned, wherever it really lies. */
export class HostStorage extends Storage {
  #buffer: ArrayBuffer;

  constructor(device: Device, byteLength: number, buffer: ArrayBuffer = new ArrayBuffer(byteLength)) {
    super(device, byteLength);
    this.#buffer = buffer;
  }

  get buffer(): ArrayBuffer {
    return this.#buffer;
  }

  protected free(): void {
    this.#buffer = new ArrayBuffer(0);
  }
}

function bufferOf(storage: Storage): ArrayBuffer {
  if (storage instanceof HostStorage) return storage.buffer;
  throw new Refusal(`memory on ${storage.device.name} cannot be reached from the host`);
}

/** The whole storage of a host tensor, not copied. The tensor's first element is at `tensor.offset`. */
export const hostElements = (tensor: Tensor): StoredElements => storedElements(tensor.dtype, bufferOf(tensor.storage));

/** A device that runs on the JavaScript thread, over `HostStorage`. All that is left to supply is `load`. */
export abstract class HostDevice implements Device {
  readonly name: string;
  readonly target: TargetInfo;

  constructor(name: string, target: TargetInfo) {
    this.name = name;
    this.target = target;
  }

  abstract load(program: Operation, variant: Variant): Executable;

  allocate(byteLength: number): HostStorage {
    try {
      return new HostStorage(this, byteLength);
    } catch (error) {
      throw error instanceof RangeError ? new OutOfMemory(this.name, `it has no room for ${byteLength} bytes`) : error;
    }
  }

  write(storage: Storage, offset: number, bytes: Uint8Array): void {
    new Uint8Array(bufferOf(storage), offset, bytes.length).set(bytes);
  }

  read(storage: Storage, offset: number, bytes: Uint8Array): void {
    bytes.set(new Uint8Array(bufferOf(storage), offset, bytes.length));
  }

  copy(to: Storage, toOffset: number, from: Storage, fromOffset: number, byteLength: number): void {
    this.write(to, toOffset, new Uint8Array(bufferOf(from), fromOffset, byteLength));
  }

  fill(storage: Storage, offset: number, byteLength: number, byte: number): void {
    new Uint8Array(bufferOf(storage), offset, byteLength).fill(byte);
  }

  synchronize(): void {
    // Each call has finished its work by the time that it returns.
  }

  time(work: () => void, { runs = 5, warmups = 1, flush }: TimingOptions = {}): Timing {
    const samples = Array.from({ length: warmups + runs }, () => {
      flush?.();
      const start = performance.now();
      work();
      return performance.now() - start;
    });
    return summarizeTimes(samples.slice(warmups));
  }
}
