import { inspect, types } from "node:util";
import { bool, type DType, isCoded, isFloat, Refusal, type Scalar, u8 } from "@core/ir";
import { checkUnclaimed, isClaimed, queueInTurn } from "./claims.ts";
import type { Device } from "./device.ts";
import { bytesFor, decodeElements, elementBytes, encodeArray, encodeElements, type Values } from "./elements.ts";
import { overlap, overlapsItself } from "./overlap.ts";
import { fewestOnDevice, normalSequence, onDevice, scramble } from "./random.ts";
import { rankLimit, sizeLimit, type TensorFacts } from "./signature.ts";
import { hostBytes, type Storage, storageAlignment } from "./storage.ts";
import {
  elementCount,
  footprint,
  forEachRun,
  formatShape,
  gather,
  inStorageOrder,
  isRowMajor,
  rowMajorStrides,
} from "./strides.ts";
import { factsOf } from "./variant.ts";

type Shape = readonly number[];

export interface RandomOptions {
  readonly seed?: number;
  /** The standard deviation. */
  readonly scale?: number;
}

export interface CopyOptions {
  /** Gives the copy the same strides and alignment, gaps included. By default it is row-major. */
  readonly keepStrides?: boolean;
}

/**
 * A strided view of one device's memory. The element at (i, j, …) lies `offset + i·strides[0] + j·strides[1] + …`
 * elements into the storage. Views share their storage, so disposing of one disposes of them all.
 */
export class Tensor<D extends DType = DType> implements Disposable {
  /** @internal */
  readonly storage: Storage;
  readonly dtype: D;
  readonly shape: Shape;
  readonly strides: readonly number[];
  readonly offset: number;
  /** The number of elements. */
  readonly size: number;
  /** How far its elements reach below and above the offset. */
  readonly #reach: { readonly start: number; readonly end: number };
  // Each launch asks for these, and a view never changes.
  #facts?: TensorFacts;
  #overlapsItself?: boolean;
  #isContiguous?: boolean;

  /** @internal Any view that stays inside `storage`. Strides may be zero or negative. `like` is for `movedTo` alone. */
  constructor(
    storage: Storage,
    dtype: D,
    shape: Shape,
    strides: Shape = rowMajorStrides(shape),
    offset = 0,
    like?: Tensor<D>,
  ) {
    if (!like) checkType(dtype, shape);
    this.storage = storage;
    this.dtype = dtype;
    this.shape = like ? shape : [...shape];
    this.strides = like ? strides : [...strides];
    this.offset = offset;
    this.size = like ? like.size : elementCount(shape);
    this.#reach = like ? like.#reach : footprint({ shape, strides, offset: 0 });
    this.#isContiguous = like?.isContiguous;
    const { start, end } = this.#reach;
    const isInside =
      end === start || (offset + start >= 0 && (offset + end) * elementBytes(dtype) <= storage.byteLength);
    const areStridesWhole = like || (strides.length === shape.length && strides.every(Number.isInteger));
    if (!areStridesWhole || !Number.isInteger(offset) || !isInside) {
      const view = `${this} with strides ${formatShape(strides)} and offset ${offset}`;
      throw new Refusal(`${view} is not a view of ${storage.byteLength} bytes`);
    }
    if (dtype.bits < 8 && !(this.isContiguous && Number.isInteger(this.byteOffset))) throw splitsBytes(this);
  }

  static empty<D extends DType>(dtype: D, shape: Shape, device: Device): Tensor<D> {
    checkType(dtype, shape);
    return new Tensor(allocate(device, bytesFor(dtype, elementCount(shape))), dtype, shape);
  }

  static zeros<D extends DType>(dtype: D, shape: Shape, device: Device): Tensor<D> {
    return Tensor.empty(dtype, shape, device).zero();
  }

  static full<D extends DType>(dtype: D, shape: Shape, value: Scalar | boolean, device: Device): Tensor<D> {
    return Tensor.from(dtype, shape, () => value, device);
  }

  /** From values in row-major order, or a function of the position in that order. Floats are rounded to `dtype`. */
  static from<D extends DType>(
    dtype: D,
    shape: Shape,
    values: ArrayLike<Scalar | boolean> | ((index: number) => Scalar | boolean),
    device: Device,
  ): Tensor<D> {
    checkType(dtype, shape);
    const count = elementCount(shape);
    if (typeof values !== "function" && values.length !== count) {
      throw new Refusal(`the shape ${formatShape(shape)} takes ${count} values, but ${values.length} were given`);
    }
    const bytes = typeof values === "function" ? encodeElements(dtype, count, values) : encodeArray(dtype, values);
    return Tensor.fromBytes(dtype, shape, bytes, device);
  }

  /** From little-endian elements in row-major order. Any byte but 0 is a true `bool`. */
  static fromBytes<D extends DType>(dtype: D, shape: Shape, bytes: Uint8Array, device: Device): Tensor<D> {
    checkType(dtype, shape);
    if (!types.isUint8Array(bytes)) {
      throw new Refusal(`the bytes of a tensor are a Uint8Array, not ${inspect(bytes, { depth: -1 })}`, {
        notes: ["Tensor.from takes values"],
      });
    }
    const needed = bytesFor(dtype, elementCount(shape));
    if (bytes.length !== needed) {
      throw new Refusal(`${dtype.name}${formatShape(shape)} takes ${needed} bytes, but ${bytes.length} were given`);
    }
    const tensor = Tensor.empty(dtype, shape, device);
    device.write(tensor.storage, 0, dtype === bool ? bytes.map(Math.sign) : bytes);
    return tensor;
  }

  /** Normal values of mean 0. A seed gives the same values on every device. */
  static random<D extends DType>(dtype: D, shape: Shape, device: Device, options: RandomOptions = {}): Tensor<D> {
    checkType(dtype, shape);
    if (!isFloat(dtype)) throw new Refusal(`random values are normal, and need a float type, not ${dtype.name}`);
    const { seed = 0, scale = 1 } = options;
    const size = elementCount(shape);
    const isCompiled = device.info !== undefined || device.target.processor !== undefined;
    if (onDevice.fillNormal && isCompiled && !isCoded(dtype) && size >= fewestOnDevice && size <= sizeLimit) {
      const tensor = Tensor.empty(dtype, shape, device);
      try {
        onDevice.fillNormal(tensor, scramble(seed), scale);
        return tensor;
      } catch (error) {
        tensor.dispose();
        // A card with no compiler still holds tensors, and the host makes the same values.
        if (!(error instanceof Refusal)) throw error;
      }
    }
    const next = normalSequence(scramble(seed));
    return Tensor.from(dtype, shape, () => next() * scale, device);
  }

  get device(): Device {
    return this.storage.device;
  }

  get disposed(): boolean {
    return this.storage.disposed;
  }

  /** @internal */
  get byteOffset(): number {
    return this.offset * elementBytes(this.dtype);
  }

  /** @internal Of its elements, without any gaps. */
  get byteLength(): number {
    return bytesFor(this.dtype, this.size);
  }

  /** Whether the elements lie in row-major order with no gaps. */
  get isContiguous(): boolean {
    this.#isContiguous ??= isRowMajor(this);
    return this.#isContiguous;
  }

  /** @internal What a compiled variant may assume about this view. */
  get facts(): TensorFacts {
    this.#facts ??= this.dtype.bits < 8 ? this.bitcast(u8).facts : factsOf(this, elementBytes(this.dtype));
    return this.#facts;
  }

  /** @internal Whether two coordinates may name one element, as in a broadcast. */
  get overlapsItself(): boolean {
    this.#overlapsItself ??= overlapsItself(this);
    return this.#overlapsItself;
  }

  /** @internal The same view of other memory. It shares the shape and the strides, which have been checked. */
  movedTo(storage: Storage, offset: number): Tensor<D> {
    if (storage === this.storage && offset === this.offset) return this;
    return new Tensor(storage, this.dtype, this.shape, this.strides, offset, this);
  }

  /** A view with the last two axes swapped. */
  get transposed(): Tensor<D> {
    const rank = this.shape.length;
    if (rank < 2) throw new Refusal(`${this} has no two axes to swap`);
    return this.permute([...this.shape.slice(2).keys(), rank - 1, rank - 2]);
  }

  /** A view whose axis `i` is this tensor's axis `axes[i]`. */
  permute(axes: readonly number[]): Tensor<D> {
    if (axes.length !== this.shape.length || !this.shape.every((_, axis) => axes.includes(axis))) {
      throw new Refusal(`${formatShape(axes)} does not name each axis of ${this} once`);
    }
    const pick = (values: readonly number[]): number[] => axes.map((axis) => values[axis]);
    return new Tensor(this.storage, this.dtype, pick(this.shape), pick(this.strides), this.offset);
  }

  /** A view of every `step`th position along `axis`, from `start` up to but not including `end`. */
  slice(axis: number, start: number, end: number = this.shape[axis], step = 1): Tensor<D> {
    if (this.shape[axis] === undefined) throw new Refusal(`${this} has no axis ${axis}`);
    if (![start, end, step].every(Number.isInteger) || start < 0 || end < start || end > this.shape[axis] || step < 1) {
      throw new Refusal(`axis ${axis} of ${this} has no slice from ${start} to ${end} in steps of ${step}`);
    }
    const shape = this.shape.with(axis, Math.ceil((end - start) / step));
    const strides = this.strides.with(axis, this.strides[axis] * step);
    const part = new Tensor(this.storage, this.dtype, shape, strides, this.offset + start * this.strides[axis]);
    if ((part.size * this.dtype.bits) % 8 !== 0 && end < this.shape[axis]) throw splitsBytes(part);
    return part;
  }

  /** A view of a contiguous tensor's elements in another shape. */
  reshape(shape: Shape): Tensor<D> {
    if (elementCount(shape) !== this.size) throw new Refusal(`${this} cannot take the shape ${formatShape(shape)}`);
    if (!this.isContiguous) {
      throw new Refusal(`this ${this} is not contiguous, so no view can reshape it`, {
        notes: ["tensor.to(tensor.device) makes a contiguous copy"],
      });
    }
    return new Tensor(this.storage, this.dtype, shape, rowMajorStrides(shape), this.offset);
  }

  /** A view of the bits as another type. If its width differs, the tensor must be contiguous, and the last axis grows or shrinks. */
  bitcast<To extends DType>(dtype: To): Tensor<To> {
    checkType(dtype, this.shape);
    const ratio = this.dtype.bits / dtype.bits;
    const shape = ratio === 1 ? this.shape : [...this.shape.slice(0, -1), (this.shape.at(-1) ?? 1) * ratio];
    if (
      dtype === bool ||
      !(this.isContiguous || ratio === 1) ||
      ![...shape, this.offset * ratio].every(Number.isInteger)
    )
      throw new Refusal(`the bits of this ${this} cannot be read as ${dtype.name}`, {
        notes: ["it must be contiguous, and each row must be whole elements of a type other than bool"],
      });
    return new Tensor(this.storage, dtype, shape, ratio === 1 ? this.strides : undefined, this.offset * ratio);
  }

  /** A copy on `device`, even if the tensor is there already. */
  to(device: Device, { keepStrides = false }: CopyOptions = {}): Tensor<D> {
    if (this.dtype.bits < 8 || (!keepStrides && !this.isContiguous))
      return Tensor.fromBytes(this.dtype, this.shape, this.toBytes(), device);
    this.#checkUsable();
    const width = elementBytes(this.dtype);
    const { start, end } = footprint(this);
    const lead = keepStrides ? start % (storageAlignment / width) : 0;
    const storage = allocate(device, (lead + end - start) * width);
    if (device === this.device) device.copy(storage, lead * width, this.storage, start * width, (end - start) * width);
    else device.write(storage, lead * width, this.#readFootprint());
    if (!keepStrides) return new Tensor(storage, this.dtype, this.shape);
    return new Tensor(storage, this.dtype, this.shape, this.strides, lead + this.offset - start);
  }

  /** The values in row-major order, once the device has finished with them. */
  toArray(): Values<D> {
    return decodeElements(this.dtype, this.toBytes().buffer, this.size);
  }

  /** The little-endian elements in row-major order, once the device has finished with them. */
  toBytes(): Uint8Array<ArrayBuffer> {
    this.#checkUsable();
    const isWhole = this.isContiguous && this.byteLength === this.storage.byteLength;
    const handed = isWhole ? this.storage.handOver?.() : undefined;
    if (handed) return new Uint8Array(handed);
    const bytes = this.#readFootprint();
    if (this.isContiguous) return bytes;
    const { shape, strides, offset } = this;
    return gather(bytes, { shape, strides, offset: offset - footprint(this).start }, elementBytes(this.dtype));
  }

  /** Overwrites this with the elements of a tensor of the same type and shape, from any device. This must be contiguous. */
  set(source: Tensor<D>): this {
    const { device, storage, byteOffset } = this;
    if (!(source instanceof Tensor && source.dtype === this.dtype && `${source.shape}` === `${this.shape}`))
      throw new Refusal(`${this} cannot be set to ${source}`);
    this.#checkAlive();
    source.#checkUsable();
    if (!this.isContiguous) throw new Refusal(`only a contiguous tensor can be set, and this ${this} is not`);
    storage.noteWrite();
    if (isClaimed(this)) {
      queueInTurn(
        [source],
        [this],
        async ([taken]) =>
          () =>
            this.disposed || this.set(taken as Tensor<D>),
      );
      return this;
    }
    // An empty view may start past the end of its storage.
    if (this.size === 0) return this;
    if (source.device !== device || !source.isContiguous || overlap(this, source))
      device.write(storage, byteOffset, source.toBytes());
    else device.copy(storage, byteOffset, source.storage, source.byteOffset, this.byteLength);
    return this;
  }

  /** Clears the elements of this view, and nothing between them. */
  zero(): this {
    this.#checkUsable();
    this.storage.noteWrite();
    const width = elementBytes(this.dtype);
    forEachRun(inStorageOrder(this), (at, length) =>
      this.device.fill(this.storage, at * width, Math.ceil(length * width), 0),
    );
    return this;
  }

  /** Frees the storage now. Without this, it is freed some time after its last view has become unreachable. */
  dispose(): void {
    this.storage.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  toString(): string {
    return `${this.dtype.name}${formatShape(this.shape)}`;
  }

  #readFootprint(): Uint8Array<ArrayBuffer> {
    this.#checkUsable();
    const width = elementBytes(this.dtype);
    const { start, end } = footprint(this);
    const bytes = hostBytes(bytesFor(this.dtype, end - start));
    this.device.read(this.storage, start * width, bytes);
    return bytes;
  }

  #checkAlive(): void {
    if (this.disposed) throw new Refusal(`this ${this} has been disposed`);
  }

  #checkUsable(): void {
    this.#checkAlive();
    checkUnclaimed(this);
  }
}

const splitsBytes = (view: Tensor): Refusal =>
  new Refusal(`this view of ${view} would part elements that share a byte`, {
    notes: ["a view of packed elements is contiguous, and starts and ends on a byte"],
  });

function allocate(device: Device, byteLength: number): Storage {
  if (typeof device?.allocate === "function") return device.allocate(byteLength);
  throw new Refusal(`expected a device, such as cpu or device("cuda"), not ${inspect(device, { depth: 0 })}`);
}

function checkType(dtype: DType, shape: Shape): void {
  if (dtype?.kind !== "scalar")
    throw new Refusal(`expected an element type, such as f32, not ${inspect(dtype, { depth: 0 })}`);
  if (!Array.isArray(shape))
    throw new Refusal(`a shape is a list of extents, such as [2, 3], not ${inspect(shape, { depth: 0 })}`);
  if (dtype.name === "index") throw new Refusal("a tensor cannot hold index; use i32 or i64");
  if (shape.length > rankLimit) throw new Refusal(`a tensor has at most ${rankLimit} axes, not ${shape.length}`);
  if (!shape.every((extent) => Number.isInteger(extent) && extent >= 0 && extent <= sizeLimit)) {
    throw new Refusal(`${formatShape(shape)} is not a shape: each extent is a whole number from 0 to ${sizeLimit}`);
  }
}
