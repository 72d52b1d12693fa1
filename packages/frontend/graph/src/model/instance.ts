/** A blueprint at one shape: where its buffers lie, and its launches, which are recorded as one graph once the shape comes again. */
import { type Device, overlap, type Recording, type Storage, Tensor } from "@core/runtime";
import { evaluatedSite } from "../dialect/checks.ts";
import { offsetsIn } from "../plan/arena.ts";
import type { Place } from "../plan/places.ts";
import { Recent } from "../plan/recent.ts";
import type { Port } from "./arguments.ts";
import { type BufferMap, bufferMapOf } from "./buffer-map.ts";
import type { Checked, CheckLog, Verdict } from "./check-log.ts";
import type { Kit } from "./kit.ts";
import { type Fitting, type Places, queueOf } from "./launcher.ts";
import type { RunKind } from "./model.ts";
import { overlapsAmong } from "./overlaps.ts";
import type { Transfers } from "./transfers.ts";
import type { Workspace } from "./workspace.ts";

/** How many sets of a caller's own tensors have their launches kept. */
const mostRecordings = 8;

const storageNumbers = new WeakMap<Storage, number>();
let storagesSeen = 0;

function keyOf({ storage, offset }: Place): string {
  storageNumbers.set(storage, storageNumbers.get(storage) ?? storagesSeen++);
  return `${storageNumbers.get(storage)}+${offset}`;
}

const startTogether = (a: Tensor, b: Tensor): boolean => a.storage === b.storage && a.byteOffset === b.byteOffset;

/** As `overlap`, which need not search where kernels use the caller's own tensor. */
const isShared = (own: Tensor, given: Tensor): boolean =>
  (own.size > 0 && startTogether(own, given)) || overlap(own, given);

/** A caller's tensors for one run, and those of them that kernels use where they lie, by their buffers. */
export interface Binding {
  readonly inputs: readonly Tensor[];
  readonly given: readonly (Tensor | undefined)[];
  readonly direct: ReadonlyMap<number, Place>;
  readonly key: string;
}

/** A run for one binding. It holds for as long as the workspace stays where it is. */
interface Route {
  /** The model's own buffers, or the caller's tensors where kernels use those. */
  readonly inputs: readonly Tensor[];
  readonly outputs: readonly Tensor[];
  readonly makeTables: () => void;
  readonly queue: () => void;
  recording?: Recording;
}

export class Instance {
  /** Equal for the instances of one kit at one shape. */
  readonly key: string;
  readonly kit: Kit;
  readonly fitting: Fitting;
  readonly outputs: readonly Port[];
  /** The arena's, and split-K's. */
  readonly scratchBytes: number;
  readonly #device: Device;
  readonly #workspace: Workspace;
  readonly #buffers: BufferMap;
  readonly #needs: Readonly<Record<"arena" | "tables" | "partials", number>>;
  readonly #offsets: Readonly<Record<"arena" | "tables", readonly number[]>>;
  readonly #routes = new Recent<string, Route>(mostRecordings, ({ recording }) => recording?.dispose());
  #areTablesSound: boolean;
  #hasRun = false;

  constructor(key: string, kit: Kit, fitting: Fitting, device: Device, workspace: Workspace) {
    const { blueprint, sizes, builds } = fitting;
    this.key = key;
    this.kit = kit;
    this.fitting = fitting;
    this.#device = device;
    this.#workspace = workspace;
    this.#areTablesSound = blueprint.prelude.every(({ checks }) => checks.length === 0);
    this.#buffers = bufferMapOf(blueprint);
    const [arena, tables] = [offsetsIn(blueprint.arena, sizes.of), offsetsIn(blueprint.tables, sizes.of)];
    this.#offsets = { arena: arena.offsets, tables: tables.offsets };
    const partials = builds.reduce((most, { scratch = 0 }) => Math.max(most, sizes.of(scratch)), 0);
    this.#needs = { arena: arena.bytes, tables: tables.bytes, partials };
    this.scratchBytes = arena.bytes + partials;
    this.outputs = blueprint.outputs.map(({ name, buffer }) => {
      const { dtype, shape } = blueprint.buffers[buffer];
      return { name, dtype, shape: shape.map(sizes.of) };
    });
  }

  /**
   * With a tensor given for every output, kernels read and write the caller's tensors where they can. Else they work on copies,
   * and the same recording serves every run.
   */
  bind(inputs: readonly Tensor[], given: readonly (Tensor | undefined)[]): Binding {
    const direct = given.every((tensor) => tensor !== undefined)
      ? this.#directPlaces(inputs, given)
      : new Map<number, Place>();
    return { inputs, given, direct, key: [...direct].map(([buffer, place]) => `${buffer}:${keyOf(place)}`).join() };
  }

  /** Queues one run, all of it before it returns, so runs cannot mix. */
  run(binding: Binding, kind: RunKind, transfers: Transfers): { results: Tensor[]; verdict?: Verdict } {
    const isFirst = !this.#hasRun && kind !== "prepared" && binding.direct.size === 0;
    const { inputs, given, direct, key } = isFirst ? this.#inPlace(binding, transfers) : binding;
    const isKnown = direct.size === 0 ? this.#hasRun : this.#routes.get(key) !== undefined;
    // No later run has a belated one's copies, or a first one's new outputs, which a route would keep alive.
    const isOneOff = (kind === "belated" || isFirst) && direct.size > 0;
    const route = isOneOff ? this.#routeFor(direct) : this.#routes.use(key, () => this.#routeFor(direct));
    if ((isKnown || kind === "prepared") && !isOneOff && this.fitting.blueprint.steps.length > 0)
      route.recording ??= this.#device.capture?.(route.queue);
    this.#hasRun = true;
    for (const [at, own] of route.inputs.entries()) if (!isShared(own, inputs[at])) transfers.copyIn(own, inputs[at]);
    const verdict = this.kit.log?.open(kind === "prepared", this.#checked);
    // Tables last until another shape runs. One that may fail its check is made until it has passed.
    if (this.#workspace.tablesOf !== this || !this.#areTablesSound) route.makeTables();
    (route.recording?.replay ?? route.queue)();
    const results = route.outputs.map((own, at) => {
      const target = given[at];
      return target && isShared(own, target) ? target : transfers.copyOut(own, target, this.outputs[at].name);
    });
    return { results, verdict };
  }

  /** Lets go of all that names the workspace's memory. It can still run. */
  forget(): void {
    this.#routes.dispose();
  }

  readonly #checked: Checked = {
    sites: () => this.fitting.blueprint.checks.map((site) => evaluatedSite(site, this.fitting.sizes.of)),
    onPass: () => {
      this.#areTablesSound = true;
    },
  };

  /**
   * A shape's first run is not recorded, so its kernels may as well read the tensors that are on the device where those lie, and
   * write those that stay there. A decoder's cache, whose shape is always new, is then never copied in or out.
   */
  #inPlace({ inputs, given }: Binding, transfers: Transfers): Binding {
    const { blueprint, sizes } = this.fitting;
    const made = this.outputs.map(({ name, dtype, shape }, at) => {
      if (given[at] || !transfers.keeps(name)) return given[at];
      return new Tensor(
        this.#device.allocate(sizes.of(blueprint.buffers[blueprint.outputs[at].buffer].bytes)),
        dtype,
        shape,
      );
    });
    return { inputs, given: made, direct: this.#directPlaces(inputs, made), key: "" };
  }

  #routeFor(direct: ReadonlyMap<number, Place>): Route {
    const [{ blueprint, sizes }, places] = [this.fitting, this.#placesWith(direct)];
    const tensorOf = (buffer: number): Tensor => {
      const [{ storage, offset }, { dtype, shape }] = [places.ofBuffer(buffer), blueprint.buffers[buffer]];
      return new Tensor(storage, dtype, shape.map(sizes.of), undefined, (offset * 8) / dtype.bits);
    };
    const [prelude, queue] = [blueprint.prelude, blueprint.steps].map((launches) =>
      queueOf(launches, this.fitting, places, this.#device),
    );
    const makeTables = (): void => {
      if (blueprint.prelude.length === 0) return;
      this.#workspace.tablesOf = undefined;
      prelude();
      this.#workspace.tablesOf = this;
    };
    return {
      inputs: blueprint.inputs.map(tensorOf),
      outputs: blueprint.outputs.map(({ buffer }) => tensorOf(buffer)),
      makeTables,
      queue,
    };
  }

  /** It takes all its memory first, since a slot that grows voids every launch. */
  #placesWith(direct: ReadonlyMap<number, Place>): Places {
    const [{ blueprint, sizes }, { weights, log }] = [this.fitting, this.kit];
    const take = (slot: string, bytes: number): Place => ({ storage: this.#workspace.take(slot, bytes), offset: 0 });
    const [arena, tables, scratch] = Object.entries(this.#needs).map(([slot, bytes]) => take(slot, bytes));
    const { owners, stacked, portSlots } = this.#buffers;
    const ports = new Map(direct);
    for (const [buffer, slot] of portSlots)
      if (!ports.has(buffer) && !weights.has(buffer))
        ports.set(buffer, take(slot, sizes.of(blueprint.buffers[buffer].bytes)));
    const ofBuffer = (given: number): Place => {
      const buffer = owners[given];
      const home = stacked[buffer];
      if (!home) return ports.get(buffer) ?? { storage: weights.get(buffer) as Storage, offset: 0 };
      return home.slot === "arena"
        ? { storage: arena.storage, offset: this.#offsets.arena[home.at] }
        : { storage: tables.storage, offset: this.#offsets.tables[home.at] };
    };
    return { ofBuffer, ofCheck: (check) => (log as CheckLog).placeOf(check), scratch };
  }

  /** The caller's tensors that kernels can use where they lie. An input that becomes an output may be that output's tensor. */
  #directPlaces(inputs: readonly Tensor[], given: Binding["given"]): Map<number, Place> {
    const [{ blueprint }, { owners, written }] = [this.fitting, this.#buffers];
    const direct = new Map<number, Place>();
    const bind = (buffer: number, tensor: Tensor): void => {
      if (this.#suits(tensor, buffer)) direct.set(buffer, { storage: tensor.storage, offset: tensor.byteOffset });
    };
    const outputs = given.filter((tensor) => tensor !== undefined);
    const buffers = blueprint.outputs.filter((_, at) => given[at]);
    const rivals = overlapsAmong([...inputs, ...outputs]);
    for (const [at, buffer] of blueprint.inputs.entries())
      if (owners[buffer] === buffer && rivals[at].every((rival) => rival < inputs.length)) bind(buffer, inputs[at]);
    for (const [at, { buffer }] of buffers.entries()) {
      const isAlone = rivals[inputs.length + at].every(
        (rival) =>
          rival < inputs.length &&
          owners[blueprint.inputs[rival]] === buffer &&
          inputs[rival].isContiguous &&
          startTogether(inputs[rival], outputs[at]),
      );
      if (isAlone && written.has(buffer)) bind(buffer, outputs[at]);
    }
    return direct;
  }

  /** Kernels were compiled for buffers that start on a vector, and have room to end on one. */
  #suits({ device, isContiguous, byteOffset, storage }: Tensor, buffer: number): boolean {
    const { blueprint, sizes } = this.fitting;
    const end = byteOffset + sizes.of(blueprint.buffers[buffer].bytes);
    return device === this.#device && isContiguous && byteOffset % 16 === 0 && end <= storage.byteLength;
  }
}
