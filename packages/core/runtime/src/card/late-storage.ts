/** A result on the host whose download has yet to be queued. By the end of its transfer, it stands for the storage that this gives. */
import type { Device } from "../device.ts";
import { HostStorage } from "../host-device.ts";

export class LateStorage extends HostStorage {
  #actual: HostStorage | undefined;

  constructor(host: Device, byteLength: number) {
    super(host, byteLength, new ArrayBuffer(0));
  }

  become(actual: HostStorage): void {
    this.#actual = actual;
  }

  override get buffer(): ArrayBuffer {
    return this.#actual?.buffer ?? super.buffer;
  }

  override handOver(): ArrayBuffer | undefined {
    return this.#actual?.handOver?.();
  }

  protected override free(): void {
    this.#actual?.dispose();
  }
}
