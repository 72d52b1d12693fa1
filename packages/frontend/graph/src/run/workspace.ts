/** The memory that a model's runs use in turn, whatever their shapes. It grows to fit the largest. */
import type { Device, Storage } from "@core/runtime";

/** Growing shapes, as a decoder's are, then move a slot a few times, and not at every run. */
const headroom = 1.25;

export class Workspace {
  /** What last wrote its tables to the slot of that name. */
  tablesOf: object | undefined;
  readonly #device: Device;
  readonly #slots = new Map<string, Storage>();
  readonly #onMove: () => void;

  /** `onMove` is told before a slot gets other memory. */
  constructor(device: Device, onMove: () => void) {
    this.#device = device;
    this.#onMove = onMove;
  }

  take(slot: string, bytes: number): Storage {
    const old = this.#slots.get(slot);
    if (old && bytes <= old.byteLength) return old;
    if (old) {
      this.#onMove();
      this.tablesOf = undefined;
      this.#slots.delete(slot);
      old.dispose();
    }
    const storage = this.#device.allocate(Math.max(bytes, Math.ceil(((old?.byteLength ?? 0) * headroom) / 16) * 16));
    this.#slots.set(slot, storage);
    return storage;
  }

  dispose(): void {
    for (const storage of this.#slots.values()) storage.dispose();
    this.#slots.clear();
  }
}
