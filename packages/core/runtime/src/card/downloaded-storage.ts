/**
 * A large result on the host, which lies in the pinned memory that it was downloaded to.
 *
 * Most are read once, by `toArray`, and a second copy would take longer than the run. So the first reader of the whole gets that
 * memory itself, to keep and to change. The tensor does not change with it: the slot's mirror on the card still has the elements,
 * and any later use fetches them from there.
 */
import type { Driver, Handle } from "@native/addon";
import type { Device } from "../device.ts";
import { HostStorage } from "../host-device.ts";
import { hostBytes } from "../storage.ts";

export interface Download {
  /** Keeps the slot from reuse, and so its mirror too. */
  readonly share: Handle<"pinned">;
  readMirror(bytes: Uint8Array): void;
}

const nothing = new ArrayBuffer(0);

export class DownloadedStorage extends HostStorage {
  readonly #driver: Driver;
  /** Until the storage has a buffer, which may be written, and then no longer agrees with the mirror. */
  #download: Download | undefined;
  #isHandedOver = false;
  #buffer = nothing;

  constructor(host: Device, byteLength: number, driver: Driver, download: Download) {
    super(host, byteLength, nothing);
    this.#driver = driver;
    this.#download = download;
  }

  override get buffer(): ArrayBuffer {
    if (this.#download) {
      this.#buffer = this.handOver() ?? this.#fetch(this.#download);
      this.#releaseSlot();
    }
    return this.#buffer;
  }

  override handOver(): ArrayBuffer | undefined {
    if (!this.#download || this.#isHandedOver) return undefined;
    this.#isHandedOver = true;
    return this.#driver.lendPinned(this.#download.share, this.byteLength);
  }

  protected override free(): void {
    this.#releaseSlot();
    this.#buffer = nothing;
  }

  #fetch(download: Download): ArrayBuffer {
    const bytes = hostBytes(this.byteLength);
    download.readMirror(bytes);
    return bytes.buffer;
  }

  /** A buffer that has been lent has a share of its own. */
  #releaseSlot(): void {
    if (this.#download) this.#driver.releasePinned(this.#download.share);
    this.#download = undefined;
  }
}
