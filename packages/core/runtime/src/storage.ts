import { Refusal } from "@core/ir";
import type { Device } from "./device.ts";

/** Every storage starts at a multiple of this many bytes, so a tensor's alignment follows from its offset. */
export const storageAlignment = 256;

/** Nothing was queued, and the device can still be used. */
export class OutOfMemory extends Refusal {
  constructor(device: string, detail: string) {
    super(`${device} is out of memory: ${detail}`, {
      notes: ["dispose() frees a tensor at once; the collector can do so only between turns of the event loop"],
    });
  }
}

/** For a tensor's elements on their way to or from a device, which may hold more than one array of JavaScript's can. */
export function hostBytes(byteLength: number): Uint8Array<ArrayBuffer> {
  try {
    return new Uint8Array(byteLength);
  } catch {
    throw new Refusal(`the host has no room for ${byteLength} bytes in one array`, {
      notes: ["make the tensor with Tensor.empty, and set or read a slice of it at a time"],
    });
  }
}

/** A run of one device's memory, shared by a tensor and all its views. */
export abstract class Storage {
  // These are only declared. V8 defines a field slowly in a class that has many subclasses, and a decoder makes sixty storages for a token.
  declare readonly device: Device;
  declare readonly byteLength: number;
  declare readonly disposed: boolean;
  /** The clock at the last write that a caller has asked for. */
  declare writtenAt: number;
  /** Counts those writes, of any storage. */
  static clock = 0;

  constructor(device: Device, byteLength: number) {
    this.device = device;
    this.byteLength = byteLength;
    this.disposed = false;
    this.writtenAt = 0;
  }

  noteWrite(): void {
    this.writtenAt = ++Storage.clock;
  }

  /** All the bytes, as the caller's own to keep and to change, of a storage that can give them with no copy. */
  handOver?(): ArrayBuffer | undefined;

  /** Frees the memory now, and not when the collector finds it. Work that is already queued is unaffected. */
  dispose(): void {
    if (this.disposed) return;
    (this as { disposed: boolean }).disposed = true;
    this.free();
  }

  protected abstract free(): void;
}

/** Rounds up to one of eight lengths for each doubling, so that what grows a little at a time mostly keeps its length. */
export function sizeClassOf(byteLength: number): number {
  const step = 2 ** Math.max(0, Math.floor(Math.log2(byteLength)) - 3);
  return Math.ceil(byteLength / step) * step;
}
