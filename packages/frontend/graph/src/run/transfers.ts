/** How a run's inputs get into the model's own buffers, and its outputs out of them. */
import { checkUnclaimed, type Device, HostDevice, HostStorage, hostView, Tensor, type Transfer } from "@core/runtime";

/**
 * Each copy takes its place in the order of the device's work. So the model's buffer, a contiguous view of any storage, may serve
 * other work or be disposed as soon as the call returns. Neither may be called while a graph is being captured.
 */
export interface Transfers {
  /** Takes the input's elements as they are now. */
  copyIn(own: Tensor, input: Tensor): void;
  /** Whether a new tensor for that output is wanted on the device. */
  keeps(output: string): boolean;
  /** Gives `target`, or with none a new tensor, which must not be read until the run has finished. */
  copyOut(own: Tensor, target: Tensor | undefined, output: string): Tensor;
}

/** For a run that nobody awaits. New outputs stay on the device, and the host waits for any copy to or from itself. */
export const directTransfers: Transfers = {
  copyIn: (own, input) => void own.set(input),
  keeps: () => true,
  copyOut: (own, target) => (target ?? Tensor.empty(own.dtype, own.shape, own.device)).set(own),
};

const nothing = new Uint8Array();

/** The elements in row-major order, which are not copied if they lie so on the host. */
function bytesOf(tensor: Tensor): Uint8Array {
  const { storage, byteOffset, byteLength } = tensor;
  if (!(storage instanceof HostStorage && tensor.isContiguous)) return tensor.toBytes();
  checkUnclaimed(tensor);
  // Reading nothing waits for any run that has yet to write it.
  tensor.device.read(storage, 0, nothing);
  return hostView(storage, byteOffset, byteLength);
}

/** For one run that is awaited. On a card, the host waits neither for its inputs nor for the outputs that are made for it. */
export class RunTransfers implements Transfers {
  readonly #device: Device;
  readonly #home: Device;
  readonly #kept: ReadonlySet<string>;
  #transfer: Transfer | undefined;
  #finished: Promise<void> | undefined;

  /** New outputs are wanted on `home`, but for those that are `kept`. They stay on the device unless that is the host. */
  constructor(device: Device, home: Device, kept: ReadonlySet<string> = new Set()) {
    this.#kept = kept;
    this.#device = device;
    this.#home = home;
  }

  /** Resolves once the run and its copies are done, however much has been queued after them. */
  get finished(): Promise<void> | undefined {
    return this.#finished;
  }

  /** Calls `queue`, which queues the run with all its copies. */
  around<Queued>(queue: () => Queued): Queued {
    this.#transfer = this.#device.beginTransfer?.();
    try {
      return queue();
    } finally {
      this.#finished = this.#transfer?.finish();
      // A run that could not be queued has thrown already, and any other may come to await this only in a later turn.
      this.#finished?.catch(() => {});
    }
  }

  copyIn(own: Tensor, input: Tensor): void {
    if (this.#transfer && input.device !== this.#device && input.size > 0) this.#transfer.upload(own, bytesOf(input));
    else directTransfers.copyIn(own, input);
  }

  keeps(output: string): boolean {
    return this.#home === this.#device || this.#kept.has(output);
  }

  /** A target on the host is written at once, since a run that is called next may read it. */
  copyOut(own: Tensor, target: Tensor | undefined, output: string): Tensor {
    if (this.#transfer && !target && !this.keeps(output) && this.#home instanceof HostDevice)
      return this.#transfer.download(own, this.#home);
    return directTransfers.copyOut(own, target, output);
  }
}
