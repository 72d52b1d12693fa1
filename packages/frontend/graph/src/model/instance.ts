/** A plan on a device: its memory, and its launches, recorded as one graph where the device can. */
import type { Value } from "@core/ir";
import { type Device, overlap, type Recording, type Storage, Tensor } from "@core/runtime";
import { siteOf } from "../dialect/checks.ts";
import { arrayType } from "../dialect/types.ts";
import { bytesOf, type Place } from "../lowering/kernel-argument.ts";
import { CheckLog, type Verdict } from "./check-log.ts";
import type { RunKind } from "./model.ts";
import type { Plan } from "./plan.ts";
import type { Programs } from "./programs.ts";
import { Recent } from "./recent.ts";
import type { Transfers } from "./transfers.ts";
import type { Weights } from "./weights.ts";

/** How many sets of a caller's own tensors have their launches kept. */
const mostRecordings = 8;

const storageNumbers = new WeakMap<Storage, number>();
let storagesSeen = 0;

function keyOf({ storage, offset }: Place): string {
  storageNumbers.set(storage, storageNumbers.get(storage) ?? storagesSeen++);
  return `${storageNumbers.get(storage)}+${offset}`;
}

export class Instance {
  readonly log: CheckLog | undefined;
  readonly #plan: Plan;
  readonly #device: Device;
  readonly #programs: Programs;
  readonly #weights: Weights;
  readonly #places = new Map<Value, Place>();
  /** Its own buffers, and its shares in weights. */
  readonly #held: { dispose(): void }[] = [];
  readonly #recordings = new Recent<string, Recording>(mostRecordings, (recording) => recording.dispose());

  /** The plan's kernels must have been compiled. */
  constructor(plan: Plan, device: Device, programs: Programs, weights: Weights) {
    this.#plan = plan;
    this.#device = device;
    this.#programs = programs;
    this.#weights = weights;
    const storage = this.#allocate(plan.scratchBytes);
    for (const { buffer, offset } of plan.arena) this.#places.set(buffer, { storage, offset });
    const checks = [...plan.preparations.values(), ...plan.steps].flatMap((step) => step.checks);
    this.log = CheckLog.of(checks.map(siteOf), device);
    if (this.log) for (const [at, { result }] of checks.entries()) this.#places.set(result, this.log.placeOf(at));
  }

  /**
   * Gives a function that queues one run, all of it before it returns, so runs cannot mix. With a tensor given for every
   * output, kernels read and write the caller's tensors where they can. Else they work on copies, and the same recording
   * serves every run.
   */
  launcher(
    inputs: readonly Tensor[],
    given: readonly (Tensor | undefined)[],
  ): (kind: RunKind, transfers: Transfers) => { results: Tensor[]; verdict?: Verdict } {
    const { graph, aliases } = this.#plan;
    const direct = given.every((tensor) => tensor !== undefined)
      ? this.#directPlaces(inputs, given)
      : new Map<Value, Place>();
    const placeOf = (buffer: Value): Place => {
      const value = aliases.get(buffer) ?? buffer;
      return direct.get(value) ?? this.#ownPlace(value);
    };
    const tensorOf = (value: Value): Tensor => {
      const [{ storage, offset }, { element, shape }] = [placeOf(value), arrayType(value)];
      return new Tensor(storage, element, shape, undefined, (offset * 8) / element.bits);
    };
    const copiedIn = graph.body.arguments
      .map((value, at) => [tensorOf(value), inputs[at]])
      .filter(([own, input]) => !overlap(own, input));
    const results = graph.body.terminator.operands.map(tensorOf);
    const isInPlace = given.map((target, at) => target !== undefined && overlap(target, results[at]));
    const key = [...direct].map(([{ id }, place]) => `${id}:${keyOf(place)}`).join();
    return (kind, transfers) => {
      // No later run has a belated one's copies, which a recording would keep alive.
      const isOneOff = kind === "belated" && direct.size > 0;
      const replay = isOneOff ? this.#launches(placeOf) : this.#recordings.use(key, () => this.#record(placeOf)).replay;
      for (const [own, input] of copiedIn) transfers.copyIn(own, input);
      const verdict = this.log?.open(kind === "prepared");
      replay();
      const deliver = (result: Tensor, at: number): Tensor =>
        (isInPlace[at] && given[at]) || transfers.copyOut(result, given[at]);
      return { results: results.map(deliver), verdict };
    };
  }

  dispose(): void {
    for (const held of [this.#recordings, this.log, ...this.#held]) held?.dispose();
  }

  /** The caller's tensors that kernels can use where they lie. An input that becomes an output may be that output's tensor. */
  #directPlaces(inputs: readonly Tensor[], outputs: readonly Tensor[]): Map<Value, Place> {
    const {
      graph: { body },
      aliases,
    } = this.#plan;
    const direct = new Map<Value, Place>();
    const bind = (value: Value, tensor: Tensor, others: readonly Tensor[]): void => {
      if (this.#suits(tensor, value) && !others.some((other) => overlap(other, tensor)))
        direct.set(value, { storage: tensor.storage, offset: tensor.byteOffset });
    };
    for (const [at, value] of body.arguments.entries()) if (!aliases.has(value)) bind(value, inputs[at], outputs);
    for (const [at, value] of body.terminator.operands.entries()) {
      const isUpdatedInPlace = (input: Tensor, position: number): boolean =>
        aliases.get(body.arguments[position]) === value &&
        input.isContiguous &&
        input.storage === outputs[at].storage &&
        input.offset === outputs[at].offset;
      const others = [
        ...inputs.filter((input, position) => !isUpdatedInPlace(input, position)),
        ...outputs.toSpliced(at, 1),
      ];
      if (this.#isComputed(value)) bind(value, outputs[at], others);
    }
    return direct;
  }

  #isComputed(value: Value): boolean {
    return this.#plan.steps.some(({ kernel }) => kernel === value.producer);
  }

  /** Kernels were compiled for buffers that start on a vector, and have room to end on one. */
  #suits(tensor: Tensor, value: Value): boolean {
    const { device, isContiguous, byteOffset, storage } = tensor;
    return (
      device === this.#device &&
      isContiguous &&
      byteOffset % 16 === 0 &&
      byteOffset + bytesOf(arrayType(value)) <= storage.byteLength
    );
  }

  #allocate(bytes: number): Storage {
    const storage = this.#device.allocate(bytes);
    this.#held.push(storage);
    return storage;
  }

  #share(weight: Value): Storage {
    const checking = { placeOf: (check: Value) => this.#ownPlace(check), verify: () => this.log?.verify() };
    const share = this.#weights.share(weight, this.#plan, checking);
    this.#held.push(share);
    return share.storage;
  }

  #ownPlace(value: Value): Place {
    const known = this.#places.get(value);
    if (known) return known;
    const isWeight = value.producer && !this.#isComputed(value);
    const place = { storage: isWeight ? this.#share(value) : this.#allocate(bytesOf(arrayType(value))), offset: 0 };
    this.#places.set(value, place);
    return place;
  }

  #launches(placeOf: (value: Value) => Place): () => void {
    const launches = this.#plan.steps.map((step) => this.#programs.launcher(step, placeOf));
    return () => {
      for (const launch of launches) launch();
    };
  }

  #record(placeOf: (value: Value) => Place): Recording {
    const replay = this.#launches(placeOf);
    return (this.#plan.steps.length > 0 && this.#device.capture?.(replay)) || { replay, dispose() {} };
  }
}
