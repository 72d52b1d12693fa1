/**
 * How a run tells the host that one of its checks has failed. Each check has words, which stay zero while it holds. On a card
 * the words lie in the host's memory, so a run that passes pays for no copy and no wait.
 *
 * Runs that overlap write to the same words. So before the next is queued, those of one that is still unread are set aside.
 */
import { i64 } from "@core/ir";
import { checkWords, type Device, offenderIn, Tensor, type Watched } from "@core/runtime";
import { type CheckSite, rejection } from "../dialect/checks.ts";
import type { Place } from "../plan/places.ts";

type Words = Tensor<typeof i64>;

/** What a run's checks belong to. */
export interface Checked {
  /** In the order in which they run. It is asked only if one has failed. */
  sites(): readonly CheckSite[];
  onPass?(): void;
}

const allocateWords = (count: number, device: Device): Words =>
  new Tensor((device.mapped ?? device).allocate(count * BigInt64Array.BYTES_PER_ELEMENT), i64, [count]);

/** Whether one run has passed its checks, or some that share a wait. It may be drained once the device has finished all that it was given. */
export interface Verdict extends Watched {
  /** Whether the device was given more work for it, after its run. */
  readonly isSetAside: boolean;
  /** Resolves once that work is done, if the device does not do it at once. */
  readonly copied?: Promise<void>;
}

interface OpenVerdict extends Verdict {
  readonly isShared: boolean;
  readonly checked: Checked;
  words: Words;
  isSetAside: boolean;
  copied?: Promise<void>;
}

export class CheckLog {
  readonly words: Words;
  readonly #seen: Buffer;
  readonly #zeros: Buffer;
  readonly #places: Place[] = [];
  /** The verdict that `words` now hold. */
  #unread: OpenVerdict | undefined;

  /** `words` are zeros. */
  constructor(words: Words) {
    this.words = words;
    [this.#seen, this.#zeros] = [0, 1].map(() => Buffer.alloc(words.size * BigInt64Array.BYTES_PER_ELEMENT));
  }

  static of(count: number, device: Device): CheckLog | undefined {
    return count > 0 ? new CheckLog(allocateWords(count * checkWords.count, device).zero()) : undefined;
  }

  placeOf(site: number): Place {
    const { storage, byteOffset } = this.words;
    this.#places[site] ??= { storage, offset: byteOffset + site * checkWords.count * BigInt64Array.BYTES_PER_ELEMENT };
    return this.#places[site];
  }

  /** The verdict of the run that is queued next. Runs that nobody awaits share one. */
  open(isShared: boolean, checked: Checked): Verdict {
    if (isShared && this.#unread?.isShared && this.#unread.checked === checked) return this.#unread;
    if (this.#unread) this.#setAside(this.#unread);
    const verdict: OpenVerdict = {
      isShared,
      checked,
      words: this.words,
      isSetAside: false,
      drain: () => this.#drain(verdict),
    };
    this.#unread = verdict;
    return verdict;
  }

  /** Waits for the work so far, which is no part of a run, and throws if a check has failed in it. */
  verify(checked: Checked): void {
    this.words.device.synchronize();
    this.#throwFirst(this.words, checked);
  }

  dispose(): void {
    if (this.#unread) this.#setAside(this.#unread);
    this.words.dispose();
  }

  #drain(verdict: OpenVerdict): void {
    if (this.#unread === verdict) this.#unread = undefined;
    try {
      this.#throwFirst(verdict.words, verdict.checked);
    } finally {
      if (verdict.isSetAside) verdict.words.dispose();
    }
  }

  #setAside(verdict: OpenVerdict): void {
    const { device, size } = this.words;
    // A driver may make the host wait for a copy from the host's memory to the host's, so this one goes by way of the card.
    using onCard = device.mapped ? this.words.to(device) : undefined;
    verdict.words = allocateWords(size, device).set(onCard ?? this.words);
    verdict.isSetAside = true;
    this.#unread = undefined;
    this.words.zero();
    if (verdict.isShared) return;
    verdict.copied = device.beginTransfer?.()?.finish();
    // A run that has failed already does not ask.
    verdict.copied?.catch(() => {});
  }

  /** What follows a failure may fail for that reason, so the earliest is the cause. */
  #throwFirst(words: Words, checked: Checked): void {
    const { device, storage } = words;
    if (device.mapped) device.mapped.peek(storage, this.#seen);
    else device.read(storage, 0, this.#seen);
    if (this.#seen.equals(this.#zeros)) {
      checked.onPass?.();
      return;
    }
    words.zero();
    const values = new BigInt64Array(new Uint8Array(this.#seen).buffer);
    const site = Math.floor(values.findIndex(Boolean) / checkWords.count);
    throw rejection(checked.sites()[site], offenderIn(values.subarray(site * checkWords.count)));
  }
}
