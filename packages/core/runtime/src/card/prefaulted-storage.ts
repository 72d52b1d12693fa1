/**
 * A small result on the host. A new buffer costs more than a copy into it, since it is cleared and its pages may fault. So that is
 * done while the card works, both for the result and for the array that `toArray` will most likely make of it.
 */
import type { Device } from "../device.ts";
import { HostStorage } from "../host-device.ts";
import { hostBytes } from "../storage.ts";
import { pageBytes } from "./staging-pool.ts";

/** Of bytes that are about to be overwritten. */
export function prefault<Bytes extends Uint8Array>(bytes: Bytes): Bytes {
  for (let at = 0; at < bytes.length; at += pageBytes) bytes[at] = 0;
  return bytes;
}

export class PrefaultedStorage extends HostStorage {
  /** A second copy of the elements. It is dropped once the buffer is asked for, which may then be written. */
  #spare: Uint8Array<ArrayBuffer> | undefined;

  constructor(host: Device, byteLength: number) {
    super(host, byteLength, prefault(hostBytes(byteLength)).buffer);
    this.#spare = prefault(hostBytes(byteLength));
  }

  override get buffer(): ArrayBuffer {
    this.#spare = undefined;
    return super.buffer;
  }

  /** Neither is copied from the other: some processors are several times slower between neighbours that lie whole pages apart. */
  land(fill: (bytes: Uint8Array) => void): void {
    fill(new Uint8Array(super.buffer));
    if (this.#spare) fill(this.#spare);
  }

  override handOver(): ArrayBuffer | undefined {
    const spare = this.#spare;
    this.#spare = undefined;
    return spare?.buffer;
  }

  protected override free(): void {
    super.free();
    this.#spare = undefined;
  }
}
