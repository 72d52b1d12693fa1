/**
 * The memory of runs' outputs, which serves again once its tensor is disposed or collected. New memory costs a fault for each page,
 * and the collector stops the event loop to give old memory back.
 */
import { type Device, HostStorage, sizeClassOf } from "@core/runtime";

const mostIdleBytes = 256 * 2 ** 20;

class PooledStorage extends HostStorage {
  onFree?: () => void;

  protected override free(): void {
    this.onFree?.();
    super.free();
  }
}

export class OutputPool {
  /** By their length. The class that was last added to is last. */
  readonly #idle = new Map<number, ArrayBuffer[]>();
  readonly #collected = new FinalizationRegistry<ArrayBuffer>((buffer) => this.#keep(buffer));
  #idleBytes = 0;

  /** Of at least that length. A new one is not cleared, so its pages are first touched by the threads that fill it. */
  take(byteLength: number): ArrayBuffer {
    // A cache that grows by a token then mostly finds the buffer of an earlier one.
    const length = sizeClassOf(byteLength);
    return this.#remove(length) ?? Buffer.allocUnsafeSlow(length).buffer;
  }

  /** A storage in a buffer from `take`. */
  lend(device: Device, byteLength: number, buffer: ArrayBuffer, start: number): HostStorage {
    const [storage, token] = [new PooledStorage(device, byteLength, buffer, start), {}];
    this.#collected.register(storage, buffer, token);
    storage.onFree = () => {
      storage.onFree = undefined;
      this.#collected.unregister(token);
      this.#keep(buffer);
    };
    return storage;
  }

  #keep(buffer: ArrayBuffer): void {
    const alike = this.#idle.get(buffer.byteLength) ?? [];
    alike.push(buffer);
    this.#idle.delete(buffer.byteLength);
    this.#idle.set(buffer.byteLength, alike);
    this.#idleBytes += buffer.byteLength;
    for (const length of this.#idle.keys()) while (this.#idleBytes > mostIdleBytes && this.#remove(length));
  }

  #remove(length: number): ArrayBuffer | undefined {
    const alike = this.#idle.get(length);
    if (!alike) return undefined;
    if (alike.length === 1) this.#idle.delete(length);
    this.#idleBytes -= length;
    return alike.pop();
  }
}
