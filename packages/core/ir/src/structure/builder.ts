import type { Location } from "../diagnostic.ts";
import type { OpDefinition } from "./definition.ts";
import type { Operation, Region, Value } from "./operation.ts";
import type { Type } from "./type.ts";

/** A place in a region at which ops are created, and the user's line that they stand for. */
export class Builder {
  readonly region: Region;
  readonly #next: Operation | undefined;
  location: Location | undefined;

  constructor(region: Region, next?: Operation, location?: Location) {
    this.region = region;
    this.#next = next;
    this.location = location;
  }

  static before(op: Operation): Builder {
    return new Builder(op.region, op, op.location);
  }

  static after(op: Operation): Builder {
    return new Builder(op.region, op.next, op.location);
  }

  static atStart(region: Region): Builder {
    return new Builder(region, region.first, region.owner.location);
  }

  /** At the end of the region, but before its terminator. */
  static atEnd(region: Region): Builder {
    return new Builder(region, region.last?.definition.terminator ? region.last : undefined, region.owner.location);
  }

  /** The first place at which `value` can be used. */
  static afterDefinition(value: Value): Builder {
    return value.producer ? Builder.after(value.producer) : Builder.atStart(value.region);
  }

  /** Places a detached op, or moves one from elsewhere. */
  insert<Op extends Operation>(op: Op): Op {
    op.detach();
    this.region.insert(op, this.#next);
    return op;
  }

  create<F, Op extends Operation>(definition: OpDefinition<F, Op>, fields: NoInfer<F>, stated?: readonly Type[]): Op {
    return this.insert(definition.create(fields, stated, this.location));
  }

  /** Creates an op that has one result, and returns that. */
  value<F>(definition: OpDefinition<F, Operation>, fields: NoInfer<F>, stated?: Type): Value {
    return this.create(definition, fields, stated && [stated]).result;
  }

  clone<Op extends Operation>(op: Op, mapping?: Map<Value, Value>): Op {
    return this.insert(op.clone(mapping));
  }
}
