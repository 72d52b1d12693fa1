/** A blueprint at one shape: where its buffers lie, and its launches, which are recorded as one graph once the shape comes again. */
import { type Device, overlap, type Recording, Tensor } from "@core/runtime";
import { evaluatedSite } from "../dialect/checks.ts";
import { offsetsIn } from "../plan/arena.ts";
import type { Place } from "../plan/places.ts";
import { Recent } from "../plan/recent.ts";
import type { Port } from "./arguments.ts";
import { type Binding, boundInPlace, placeOf, startTogether } from "./binding.ts";
import { type BufferMap, bufferMapOf } from "./buffer-map.ts";
import type { Checked, CheckLog, Verdict } from "./check-log.ts";
import type { Kit } from "./kit.ts";
import { type Fitting, type Places, queueOf } from "./launcher.ts";
import type { RunKind } from "./model.ts";
import type { Transfers } from "./transfers.ts";
import type { Workspace } from "./workspace.ts";

/** How many sets of a caller's own tensors have their launches kept. */
const mostRecordings = 8;

/** A recording is not worth more copies on the device than this. */
const mostCopies = 8;

/** As `overlap`, which need not search where kernels use the caller's own tensor. */
const isShared = (own: Tensor, given: Tensor): boolean =>
  own === given || (own.size > 0 && startTogether(own, given)) || overlap(own, given);

/** A run for one binding. It holds for as long as the workspace stays where it is. */
interface Route {
  /** The model's own buffers, or the caller's tensors where kernels use those. */
  readonly inputs: readonly Tensor[];
  readonly outputs: readonly Tensor[];
  readonly places: Places;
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
    const shapes: number[][] = [];
    this.outputs = blueprint.outputs.map(({ name, buffer }, at) => {
      const [{ dtype, shape }, first] = [blueprint.buffers[buffer], this.#buffers.alike[at]];
      shapes[first] ??= shape.map(sizes.of);
      return { name, dtype, shape: shapes[first] };
    });
  }

  /** Queues one run, all of it before it returns, so runs cannot mix. */
  run(binding: Binding, kind: RunKind, transfers: Transfers): { results: Tensor[]; verdict?: Verdict } {
    const stays = (output: string): boolean => transfers.keeps(output);
    const { inputs, given, direct, key } =
      kind !== "prepared" && this.#isBetterInPlace(binding, stays)
        ? boundInPlace(binding, this.outputs, stays, this.fitting, this.#device)
        : binding;
    // No later run has a belated one's copies, or new outputs, which a route would keep alive.
    const isOneOff = (kind === "belated" || key === undefined) && direct.size > 0;
    const isKnown = direct.size === 0 ? this.#hasRun : this.#routes.get(key ?? "") !== undefined;
    const route = isOneOff ? this.#routeFor(direct) : this.#routes.use(key ?? "", () => this.#routeFor(direct));
    if ((isKnown || kind === "prepared") && !isOneOff && this.fitting.blueprint.steps.length > 0)
      route.recording ??= this.#device.capture?.(route.queue);
    this.#hasRun = true;
    route.inputs.forEach((own, at) => {
      if (!isShared(own, inputs[at])) transfers.copyIn(own, inputs[at]);
    });
    const verdict = this.kit.log?.open(kind === "prepared", this.#checked);
    // Tables last until another shape runs. One that may fail its check is made until it has passed.
    if (this.#workspace.tablesOf !== this || !this.#areTablesSound) route.makeTables();
    const history = route.recording ? undefined : this.kit.historyOf(this.fitting);
    if (history) history.queue(this.fitting, route.places);
    else (route.recording?.replay ?? route.queue)();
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

  /** A shape's first run is not recorded anyway. A decoder's cache is never copied in or out. */
  #isBetterInPlace({ inputs, direct }: Binding, stays: (output: string) => boolean): boolean {
    if (direct.size > 0) return false;
    if (!this.#hasRun) return true;
    const onDevice = inputs.filter(({ device }) => device === this.#device);
    return onDevice.length + this.outputs.filter(({ name }) => stays(name)).length > mostCopies;
  }

  #routeFor(direct: Binding["direct"]): Route {
    const [{ blueprint, sizes }, places] = [this.fitting, this.#placesWith(direct)];
    const tensorOf = (buffer: number): Tensor => {
      const callers = direct.get(buffer);
      if (callers) return callers;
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
      places,
      queue,
    };
  }

  /** It takes all its memory first, since a slot that grows voids every launch. */
  #placesWith(direct: Binding["direct"]): Places {
    const [{ blueprint, sizes }, { weights, log }] = [this.fitting, this.kit];
    const take = (slot: string, bytes: number): Place => ({ storage: this.#workspace.take(slot, bytes), offset: 0 });
    const [arena, tables, scratch] = Object.entries(this.#needs).map(([slot, bytes]) => take(slot, bytes));
    const { owners, stacked, portSlots } = this.#buffers;
    const places = weights.slice();
    portSlots.forEach((slot, buffer) => {
      if (!direct.has(buffer)) places[buffer] ??= take(slot, sizes.of(blueprint.buffers[buffer].bytes));
    });
    const find = (buffer: number): Place => {
      const home = stacked[buffer];
      if (!home) return placeOf(direct.get(buffer) as Tensor);
      return { storage: (home.slot === "arena" ? arena : tables).storage, offset: this.#offsets[home.slot][home.at] };
    };
    const ofBuffer = (buffer: number): Place => (places[owners[buffer]] ??= find(owners[buffer]));
    return { ofBuffer, ofCheck: (check) => (log as CheckLog).placeOf(check), scratch };
  }
}
