/**
 * The three things that a program is made of. An `Operation` takes `Value`s and defines others, and may hold
 * `Region`s, each a straight list of operations. Control flow is structured: there are no branches between lists, so a
 * value is visible after its definition, in its own region and the regions nested there.
 */
import type { Location } from "../diagnostic.ts";
import type { Attributes } from "./attribute.ts";
import type { AnyOpDefinition, OpDefinition } from "./definition.ts";
import type { Type } from "./type.ts";

let valuesMade = 0;

export class Value {
  /** Grows with the order of creation, and serves as a key. */
  readonly id: number = valuesMade++;
  readonly users = new Set<Operation>();
  /** The op whose result this is, or the region whose argument it is. */
  readonly owner: Operation | Region;
  type: Type;
  /** What the value is called in dumps and in generated source: an identifier, and only a hint. */
  name: string | undefined;

  constructor(owner: Operation | Region, type: Type, name?: string) {
    this.owner = owner;
    this.type = type;
    this.name = name;
  }

  get producer(): Operation | undefined {
    return this.owner instanceof Operation ? this.owner : undefined;
  }

  /** The region in which the value is defined. */
  get region(): Region {
    return this.owner instanceof Operation ? this.owner.region : this.owner;
  }

  /** Its place among its owner's results or arguments. */
  get position(): number {
    return (this.owner instanceof Operation ? this.owner.results : this.owner.arguments).indexOf(this);
  }

  get hasOneUse(): boolean {
    if (this.users.size !== 1) return false;
    const [{ operands }] = this.users;
    return operands.indexOf(this) === operands.lastIndexOf(this);
  }

  /** The producer, if it is that kind of op. */
  definedBy<Op extends Operation>(definition: OpDefinition<never, Op>): Op | undefined {
    return this.producer?.is(definition) ? this.producer : undefined;
  }

  isDefinedInside(op: Operation): boolean {
    return this.region.owner === op || this.region.owner.isInside(op);
  }

  /** Sets the name, keeping only what an identifier may hold, since names may come from users. */
  named(name: string | undefined): this {
    this.name = name?.replace(/[^A-Za-z0-9]+/g, "_").replace(/^[_\d]+|_+$/g, "") || this.name;
    return this;
  }

  replaceUsesWith(other: Value, where: (user: Operation) => boolean = () => true): void {
    for (const user of [...this.users]) if (where(user)) user.replaceOperand(this, other);
  }
}

export class Region {
  readonly owner: Operation;
  readonly arguments: Value[] = [];
  first: Operation | undefined;
  last: Operation | undefined;

  constructor(owner: Operation) {
    this.owner = owner;
  }

  addArgument(type: Type, name?: string): Value {
    const argument = new Value(this, type).named(name);
    this.arguments.push(argument);
    return argument;
  }

  /** A snapshot, so a caller may change the region while it iterates. */
  get operations(): Operation[] {
    const operations: Operation[] = [];
    for (let op = this.first; op; op = op.next) operations.push(op);
    return operations;
  }

  /** The last op, in a region that ends by yielding. */
  get terminator(): Operation {
    if (!this.last?.definition.terminator) throw new Error(`a region of ${this.owner.name} has no terminator`);
    return this.last;
  }

  /** Puts a detached op before `next`, or else at the end. */
  insert(op: Operation, next?: Operation): void {
    if (next && next.parentRegion !== this) throw new Error(`${next.name} has left the place that it was to mark`);
    op.parentRegion = this;
    op.next = next;
    op.previous = next ? next.previous : this.last;
    if (op.previous) op.previous.next = op;
    else this.first = op;
    if (next) next.previous = op;
    else this.last = op;
  }
}

export interface OperationState {
  readonly operands: readonly Value[];
  /** How many of the operands belong to each operand name of the declaration. */
  readonly segments: readonly number[];
  readonly attributes: Attributes;
  readonly resultTypes: readonly Type[];
  readonly location?: Location;
}

export class Operation {
  // Each kind of op is a subclass, and V8 is slow to define a field on so many. So the constructor only assigns them.
  declare readonly definition: AnyOpDefinition;
  declare readonly results: Value[];
  declare readonly regions: readonly Region[];
  declare readonly location: Location | undefined;
  declare attributes: Attributes;
  /** Read and written through `defineAnnotation`. */
  declare annotations: Attributes;
  declare parentRegion: Region | undefined;
  declare previous: Operation | undefined;
  declare next: Operation | undefined;
  declare private operandList: readonly Value[];
  declare private segmentList: readonly number[];

  constructor(definition: AnyOpDefinition, state: OperationState) {
    this.definition = definition;
    this.attributes = state.attributes;
    this.location = state.location;
    this.annotations = noAnnotations;
    this.parentRegion = this.previous = this.next = undefined;
    this.results = state.resultTypes.map((type) => new Value(this, type));
    this.regions = definition.regionNames.map(() => new Region(this));
    this.operandList = state.operands;
    this.segmentList = state.segments;
    for (const operand of state.operands) operand.users.add(this);
  }

  get name(): string {
    return this.definition.name;
  }

  get operands(): readonly Value[] {
    return this.operandList;
  }

  get segments(): readonly number[] {
    return this.segmentList;
  }

  get result(): Value {
    if (this.results.length !== 1) throw new Error(`${this.name} has ${this.results.length} results`);
    return this.results[0];
  }

  get region(): Region {
    if (!this.parentRegion) throw new Error(`${this.name} is in no region`);
    return this.parentRegion;
  }

  get parent(): Operation | undefined {
    return this.parentRegion?.owner;
  }

  is<Op extends Operation>(definition: OpDefinition<never, Op>): this is Op {
    return this.definition === definition;
  }

  isInside(ancestor: Operation): boolean {
    for (let op = this.parent; op; op = op.parent) if (op === ancestor) return true;
    return false;
  }

  /** The nearest op of that kind around this one. */
  enclosing<Op extends Operation>(definition: OpDefinition<never, Op>): Op | undefined {
    for (let op = this.parent; op; op = op.parent) if (op.is(definition)) return op;
    return undefined;
  }

  /** This op, or the one around it, that stands directly in `region`. */
  ancestorIn(region: Region): Operation | undefined {
    return this.parentRegion === region ? this : this.parent?.ancestorIn(region);
  }

  /** Whether `other` comes later in the same region. */
  precedes(other: Operation): boolean {
    for (let op = this.next; op; op = op.next) if (op === other) return true;
    return false;
  }

  /** Every op nested in this one, each before those inside it. A snapshot. */
  get nested(): Operation[] {
    const found: Operation[] = [];
    const visit = (parent: Operation): void => {
      for (const region of parent.regions) {
        for (let op = region.first; op; op = op.next) {
          found.push(op);
          visit(op);
        }
      }
    };
    visit(this);
    return found;
  }

  findAll<Op extends Operation>(definition: OpDefinition<never, Op>): Op[] {
    return this.nested.filter((op) => op.is(definition));
  }

  /** Gives some attributes new values, and keeps the rest. */
  update(attributes: Partial<Pick<this, Exclude<keyof this, keyof Operation>>>): this {
    this.attributes = { ...this.attributes, ...attributes };
    return this;
  }

  setOperands(operands: readonly Value[], segments: readonly number[] = this.segmentList): void {
    for (const operand of this.operandList) operand.users.delete(this);
    for (const operand of operands) operand.users.add(this);
    this.operandList = operands;
    this.segmentList = segments;
  }

  setOperand(position: number, value: Value): void {
    this.setOperands(this.operandList.with(position, value));
  }

  replaceOperand(from: Value, to: Value): void {
    this.setOperands(this.operandList.map((operand) => (operand === from ? to : operand)));
  }

  /** Replaces the operands of the declaration's last operand name, which is a list. */
  setTrailingOperands(values: readonly Value[]): void {
    const kept = this.operandList.length - this.segmentList[this.segmentList.length - 1];
    this.setOperands([...this.operandList.slice(0, kept), ...values], this.segmentList.with(-1, values.length));
  }

  addResult(type: Type): Value {
    const result = new Value(this, type);
    this.results.push(result);
    return result;
  }

  detach(): void {
    const region = this.parentRegion;
    if (!region) return;
    if (this.previous) this.previous.next = this.next;
    else region.first = this.next;
    if (this.next) this.next.previous = this.previous;
    else region.last = this.previous;
    this.parentRegion = this.previous = this.next = undefined;
  }

  moveBefore(other: Operation): void {
    this.detach();
    other.region.insert(this, other);
  }

  moveAfter(other: Operation): void {
    this.detach();
    other.region.insert(this, other.next);
  }

  /** Removes the op and all inside it. Nothing that stays may use its results. */
  erase(): void {
    for (const op of [this, ...this.nested]) {
      for (const operand of op.operands) operand.users.delete(op);
      op.detach();
    }
  }

  replaceWith(...values: readonly Value[]): void {
    this.results.forEach((result, position) => {
      // A constant is shared by many, and so takes the name of none.
      if (values[position].producer?.operands.length) values[position].name ??= result.name;
      result.replaceUsesWith(values[position]);
    });
    this.erase();
  }

  /** A detached deep copy. Operands are looked up in `mapping`, which gains each value that the copy defines. */
  clone(mapping: Map<Value, Value> = new Map()): this {
    const copy = this.definition.instantiate({
      operands: this.operandList.map((operand) => mapping.get(operand) ?? operand),
      segments: this.segmentList,
      attributes: this.attributes,
      resultTypes: this.results.map((result) => result.type),
      location: this.location,
    });
    copy.annotations = this.annotations;
    this.regions.forEach((region, position) => {
      const target = copy.regions[position];
      for (const argument of region.arguments) mapping.set(argument, target.addArgument(argument.type, argument.name));
      for (let op = region.first; op; op = op.next) target.insert(op.clone(mapping));
    });
    this.results.forEach((result, position) => {
      copy.results[position].name = result.name;
      mapping.set(result, copy.results[position]);
    });
    return copy as this;
  }
}

const noAnnotations: Attributes = Object.freeze({});
