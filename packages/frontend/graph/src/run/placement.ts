/** Where each buffer lies for one binding. It holds for as long as the workspace stays where it is. */
import { type Device, Tensor } from "@core/runtime";
import type { Place } from "../plan/places.ts";
import type { Binding } from "./binding.ts";
import { type BufferMap, bufferMapOf } from "./buffer-map.ts";
import type { CheckLog } from "./check-log.ts";
import type { Kit } from "./kit.ts";
import type { Fitting, Places } from "./launcher.ts";
import type { Stacking } from "./stacking.ts";
import type { Workspace } from "./workspace.ts";

/** What one shape needs of the workspace, besides its inputs and outputs. */
export interface Needs {
  readonly stacking: Stacking;
  /** The bytes of split-K's partial sums. */
  readonly partials: number;
}

export class Placement implements Places {
  readonly scratch: Place;
  readonly #fitting: Fitting;
  readonly #buffers: BufferMap;
  readonly #binding: Pick<Binding, "direct" | "fresh">;
  readonly #device: Device;
  readonly #log: CheckLog | undefined;
  readonly #places: (Place | undefined)[];
  readonly #tensors: (Tensor | undefined)[];

  /** It takes all of the workspace that it needs now, since a slot that grows voids every launch. */
  constructor(fitting: Fitting, kit: Kit, needs: Needs, workspace: Workspace, { direct, fresh }: Binding) {
    const [{ blueprint, sizes }, { stacking, partials }] = [fitting, needs];
    this.#fitting = fitting;
    this.#buffers = bufferMapOf(blueprint);
    this.#binding = { direct, fresh };
    this.#device = kit.device;
    this.#log = kit.log;
    const arena = workspace.take("arena", stacking.bytes.arena);
    const tables = workspace.take("tables", stacking.bytes.tables);
    this.scratch = { storage: workspace.take("partials", partials), offset: 0 };
    this.#places = stacking.placesIn({ arena, tables }, kit.weights).slice();
    this.#tensors = new Array(blueprint.buffers.length);
    for (const { buffer, slot } of this.#buffers.portSlots)
      if (!direct.has(buffer) && !fresh.has(buffer))
        this.#places[buffer] = { storage: workspace.take(slot, sizes.of(blueprint.buffers[buffer].bytes)), offset: 0 };
  }

  ofBuffer(buffer: number): Place {
    const owner = this.#buffers.owners[buffer];
    this.#places[owner] ??= this.#placeOfPort(owner);
    return this.#places[owner];
  }

  ofCheck(check: number): Place {
    return (this.#log as CheckLog).placeOf(check);
  }

  /** Of an input or an output: the model's own buffer, or the caller's tensor where kernels use that. */
  tensorOf(buffer: number): Tensor {
    this.#tensors[buffer] ??= this.#binding.direct.get(buffer) ?? this.#viewOf(buffer);
    return this.#tensors[buffer];
  }

  /** A fresh output gets its memory only now, when the card already has the launches before it to do. */
  #placeOfPort(buffer: number): Place {
    const { blueprint, sizes } = this.#fitting;
    const tensor = this.#binding.direct.get(buffer);
    if (tensor) return { storage: tensor.storage, offset: tensor.byteOffset };
    return { storage: this.#device.allocate(sizes.of(blueprint.buffers[buffer].bytes)), offset: 0 };
  }

  #viewOf(buffer: number): Tensor {
    const { blueprint, sizes } = this.#fitting;
    const [{ storage, offset }, { dtype, shape }] = [this.ofBuffer(buffer), blueprint.buffers[buffer]];
    const [like, start] = [this.#tensors[this.#buffers.alike.get(buffer) ?? buffer], (offset * 8) / dtype.bits];
    return like?.movedTo(storage, start) ?? new Tensor(storage, dtype, shape.map(sizes.of), undefined, start);
  }
}
