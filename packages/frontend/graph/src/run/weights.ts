/** A model's fixed values on its device. Its blueprints share those that they make alike. */
import { setImmediate } from "node:timers/promises";
import { type Device, HostStorage, type Storage } from "@core/runtime";
import { evaluatedSite } from "../dialect/checks.ts";
import type { Compiler, Weight } from "../plan/blueprint.ts";
import type { Place } from "../plan/places.ts";
import { CheckLog } from "./check-log.ts";
import { type Fitting, queueOf } from "./launcher.ts";

/** The weights that a blueprint's runs read, by their buffers. Each is freed when the last share in it is disposed of. */
export interface Shares {
  readonly places: readonly (Place | undefined)[];
  dispose(): void;
}

/** The event loop gets a turn after each such piece of a copy, and after so many milliseconds of other work. */
const [pieceBytes, longestTurn] = [8 * 2 ** 20, 4];

export class Weights {
  readonly #device: Device;
  readonly #checkAlive: () => void;
  readonly #kept = new Map<string, { readonly storage: Storage; shares: number }>();
  /** Shares outlive their holder, so that they can be disposed of when it has been collected. */
  readonly #outstanding = new Set<Shares>();
  /** One blueprint at a time, so that none finds a weight that is half made. */
  #turn: Promise<unknown> = Promise.resolve();
  #yieldedAt = 0;

  /** `checkAlive` throws once the model has been disposed. */
  constructor(device: Device, checkAlive: () => void) {
    this.#checkAlive = checkAlive;
    this.#device = device;
  }

  /** Puts them on the device, unless they are there. What they are made from is not kept. */
  share(fitting: Fitting, compiler: Compiler): Promise<Shares> {
    const shares = this.#turn.then(() => this.#share(fitting, compiler));
    this.#turn = shares.catch(() => {});
    return shares;
  }

  dispose(): void {
    for (const { storage } of this.#kept.values()) storage.dispose();
    this.#kept.clear();
    this.#outstanding.clear();
  }

  async #share(fitting: Fitting, compiler: Compiler): Promise<Shares> {
    this.#checkAlive();
    const { blueprint, sizes } = fitting;
    const { weights, prelude, steps, outputs } = blueprint;
    const used = new Set([
      ...[...prelude, ...steps].flatMap(({ reads }) => reads),
      ...outputs.map(({ buffer }) => buffer),
    ]);
    const [needed, lastReaders] = this.#needed(weights, used);
    const held = new Map<number, Weight>();
    const release = (buffer: number): void => {
      const weight = held.get(buffer);
      if (held.delete(buffer)) this.#release(weight as Weight);
    };
    const dispose = (): void => [...held.keys()].forEach(release);
    const storageOf = (buffer: number): Storage =>
      this.#kept.get((held.get(buffer) as Weight).recipe)?.storage as Storage;
    const ofBuffer = (buffer: number): Place => ({ storage: storageOf(buffer), offset: 0 });
    const hold = (weight: Weight): boolean => {
      const kept = this.#kept.get(weight.recipe);
      if (!kept) return false;
      if (!held.has(weight.buffer)) kept.shares++;
      held.set(weight.buffer, weight);
      return true;
    };
    needed.forEach(hold);
    const log = CheckLog.of(blueprint.checks.length, this.#device);
    let spare: Uint8Array | undefined;
    try {
      for (const weight of needed) {
        if (hold(weight)) continue;
        const { buffer, recipe, isConstant, launch } = weight;
        const elements = isConstant && (await compiler.elementsOf(blueprint, weight, spare));
        this.#checkAlive();
        const byteLength = sizes.of(blueprint.buffers[buffer].bytes);
        const adopted = elements && !compiler.isImmediate && this.#adopted(elements, byteLength);
        this.#kept.set(recipe, { storage: adopted || this.#device.allocate(byteLength), shares: 0 });
        hold(weight);
        if (elements && !adopted) await this.#write(storageOf(buffer), elements);
        if (elements && !this.#device.target.processor) spare = elements;
        if (!launch) continue;
        const places = { ofBuffer, ofCheck: (check: number) => (log as CheckLog).placeOf(check) };
        await this.#inBackground(queueOf([launch], fitting, places, this.#device));
        for (const read of launch.reads) if (!used.has(read) && lastReaders.get(read) === weight) release(read);
        await this.#breathe();
      }
      // A kernel that is launched early reads its weights while the one before it still runs.
      await this.#device.idle?.();
      this.#checkAlive();
      log?.verify({ sites: () => blueprint.checks.map((site) => evaluatedSite(site, sizes.of)) });
      for (const buffer of [...held.keys()]) if (!used.has(buffer)) release(buffer);
      const shares: Shares = {
        places: blueprint.buffers.map((_, buffer) => (held.has(buffer) ? ofBuffer(buffer) : undefined)),
        dispose: () => this.#outstanding.delete(shares) && dispose(),
      };
      this.#outstanding.add(shares);
      return shares;
    } catch (error) {
      dispose();
      throw error;
    } finally {
      log?.dispose();
    }
  }

  /** Those that are used, and what it takes to make the ones that are missing, in order. */
  #needed(weights: readonly Weight[], used: ReadonlySet<number>): [Weight[], lastReaders: Map<number, Weight>] {
    const lastReaders = new Map<number, Weight>();
    const needed = weights.toReversed().filter((weight) => {
      if (!used.has(weight.buffer) && !lastReaders.has(weight.buffer)) return false;
      const reads = this.#kept.has(weight.recipe) ? [] : (weight.launch?.reads ?? []);
      for (const read of reads) if (!lastReaders.has(read)) lastReaders.set(read, weight);
      return true;
    });
    return [needed.reverse(), lastReaders];
  }

  #release({ recipe }: Weight): void {
    const kept = this.#kept.get(recipe);
    if (!kept || --kept.shares > 0) return;
    kept.storage.dispose();
    this.#kept.delete(recipe);
  }

  /** What another thread has sent is a copy already, which a processor can read where it lies. */
  #adopted({ buffer }: Uint8Array, byteLength: number): Storage | false {
    const fits = this.#device.target.processor && buffer instanceof ArrayBuffer && buffer.byteLength === byteLength;
    return fits ? new HostStorage(this.#device, byteLength, buffer) : false;
  }

  /** A card works there anyway. A processor does so within a transfer. */
  async #inBackground(queue: () => void): Promise<void> {
    const transfer = this.#device.target.processor && this.#device.beginTransfer?.();
    try {
      queue();
    } finally {
      await transfer?.finish();
    }
    this.#checkAlive();
  }

  async #write(storage: Storage, bytes: Uint8Array): Promise<void> {
    for (let done = 0; done < bytes.length; done += pieceBytes) {
      this.#device.write(storage, done, bytes.subarray(done, done + pieceBytes));
      await this.#breathe();
    }
  }

  async #breathe(): Promise<void> {
    if (performance.now() - this.#yieldedAt < longestTurn) return;
    await setImmediate();
    this.#checkAlive();
    this.#yieldedAt = performance.now();
  }
}
