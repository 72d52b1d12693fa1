import { type Operation, Refusal } from "@core/ir";
import type { Device, Executable, TargetInfo } from "./device.ts";
import { type StoredElements, storedElements } from "./elements.ts";
import type { Variant } from "./signature.ts";
import { OutOfMemory, Storage } from "./storage.ts";
import type { Tensor } from "./tensor.ts";
import { summarizeTimes, type Timing, type TimingOptions } from "./timing.ts";

/** Memory that JavaScript reaches directly. Its start counts as aligned, wherever it really lies. */
export class HostStorage extends Storage {
  /** Where it starts in its buffer. */
  readonly start: number;
  #buffer: ArrayBuffer;

  constructor(device: Device, byteLength: number, buffer: ArrayBuffer = new ArrayBuffer(byteLength), start = 0) {
    super(device, byteLength);
    this.start = start;
    this.#buffer = buffer;
  }

  get buffer(): ArrayBuffer {
    return this.#buffer;
  }

  protected free(): void {
    this.#buffer = new ArrayBuffer(0);
  }
}

export function onHost(storage: Storage): HostStorage {
  if (storage instanceof HostStorage) return storage;
  throw new Refusal(`memory on ${storage.device.name} cannot be reached from the host`);
}

/** Not a copy. */
export function hostView(storage: Storage, offset: number, byteLength: number): Uint8Array<ArrayBuffer> {
  const { buffer, start } = onHost(storage);
  return new Uint8Array(buffer, start + offset, byteLength);
}

/** The whole storage of a host tensor, not copied. The tensor's first element is at `tensor.offset`. */
export function hostElements({ dtype, storage }: Tensor): StoredElements {
  const { buffer, start, byteLength } = onHost(storage);
  return storedElements(dtype, buffer, start, Math.min(byteLength, buffer.byteLength));
}

/** A device in the host's memory, over `HostStorage`. All that is left to supply is `load`. */
export abstract class HostDevice implements Device {
  readonly name: string;
  abstract readonly target: TargetInfo;

  constructor(name: string) {
    this.name = name;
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
    hostView(storage, offset, bytes.length).set(bytes);
  }

  read(storage: Storage, offset: number, bytes: Uint8Array): void {
    bytes.set(hostView(storage, offset, bytes.length));
  }

  copy(to: Storage, toOffset: number, from: Storage, fromOffset: number, byteLength: number): void {
    hostView(to, toOffset, byteLength).set(hostView(from, fromOffset, byteLength));
  }

  fill(storage: Storage, offset: number, byteLength: number, byte: number): void {
    hostView(storage, offset, byteLength).fill(byte);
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
