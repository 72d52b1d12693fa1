/**
 * The block program of a GEMV by integer weights of 2 to 8 bits, on a card. Those come so fast that decoding them sets the pace, so
 * they are taken as vectors of 32-bit words, and multiplied [as floats](packed-floats.ts) or [as digits](packed-digits.ts).
 *
 * The left factor is a tile with a row for each vector, and a column for each of its codes. The block computes that once, from coalesced
 * loads, and shared memory then brings each thread the terms of its own vector.
 */
import {
  arithmetic,
  type Builder,
  buildFor,
  constant,
  constantOf,
  f32,
  gcd,
  type Operand,
  u32,
  type Value,
  widened,
} from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { binaryPart, block, blockedLayout, type Layout, range, roundUp } from "@dialect/gpu-layout";
import { type PackedWeights, packedWeightsOf } from "../analysis/packed-weights.ts";
import { isByte } from "../analysis/quantised.ts";
import { type KernelOp, Matmul, Reduce } from "../dialect/ops.ts";
import { Position } from "../dialect/position.ts";
import { arrayType } from "../dialect/types.ts";
import { throughMap } from "../dialect/views.ts";
import { destinationOf } from "../fusion/memory-views.ts";
import { pinnedAll } from "../sizes/decisions.ts";
import type { TileElements } from "./elements.ts";
import { heightFor, throughLayout } from "./gemv.ts";
import type { KernelArgument } from "./kernel-argument.ts";
import { asDigits, suitsDigits } from "./packed-digits.ts";
import { asFloats } from "./packed-floats.ts";
import { type Multiplier, type Multiply, type Quantiser, unstacked, type Vectors } from "./packed-multiplier.ts";
import { counting, launch, powerOfTwoFrom, type Site } from "./schedules.ts";

const { TileType, tileType } = block;

/** Those of each of a kernel's products, if this schedule suits them. */
export function packedWeightsIn(kernel: KernelOp, { processor }: TargetInfo): PackedWeights[] | undefined {
  const all = processor ? [] : kernel.findAll(Matmul).map(packedWeightsOf);
  const alike = all.flatMap((weights) => (weights && weights.bits === all[0]?.bits ? [weights] : []));
  return all.length > 0 && alike.length === all.length ? alike : undefined;
}

/** The words of the widest load. */
const widestVector = 4;

/** [rows, vectors, words], with a row for each element of the result. */
export function wordsOf({ bytes, bits, scale }: PackedWeights): KernelArgument {
  const [rows, terms] = pinnedAll(arrayType(scale).shape);
  const words = (terms * bits) / 32;
  const run = gcd(words, widestVector);
  return { slot: bytes.position, dtype: u32, shape: [rows, words / run, run], strides: [words, run, 1], offset: 0 };
}

/** A block's tile is `height` rows of `width` vectors. Lanes and warps are counted along those two axes. */
interface Tiling {
  readonly height: number;
  readonly width: number;
  readonly lanes: readonly [number, number];
  readonly warps: readonly [number, number];
}

/** The threads that a block should have, the most among which a row is divided, and the vectors that each should have in flight. */
const [usualThreads, mostAcross, vectorsOfThread] = [256, 512, 8];

/** Each thread has one vector of each of a few rows. */
function tilingFor(rows: number, vectors: number, products: number, waveSize: number): Tiling {
  const share = Math.ceil(vectors / Math.ceil(vectors / mostAcross));
  const width = share < waveSize ? powerOfTwoFrom(share) : roundUp(share, waveSize);
  const together = Math.max(1, usualThreads / powerOfTwoFrom(width));
  const height = Math.max(1, Math.min((together * vectorsOfThread) / products, heightFor(rows)));
  const lanes = [Math.ceil(waveSize / width), Math.min(waveSize, width)] as const;
  return { height, width, lanes, warps: [Math.ceil(Math.min(together, height) / lanes[0]), width / lanes[1]] };
}

/** What a thread needs besides its terms and its words. */
const spareRegisters = 16;

class PackedGemv {
  readonly top: TileElements;
  readonly row: Position;
  readonly #site: Site;
  readonly #tiling: Tiling;
  readonly #number: Value;
  /** In a row, and of one vector. */
  readonly #counts: Readonly<Record<"vectors" | "words" | "codes", number>>;
  readonly #multiplier: Multiplier;
  /** A pair of products has one left factor. */
  #held: Multiply | undefined;

  constructor(site: Site, packed: readonly PackedWeights[], isHalf: boolean) {
    const [rows, vectors, words] = pinnedAll(wordsOf(packed[0]).shape);
    this.#site = site;
    this.#counts = { vectors, words, codes: (32 * words) / packed[0].bits };
    this.#tiling = tilingFor(rows, vectors, packed.length, site.target.waveSize);
    const { height, width, lanes, warps } = this.#tiling;
    [this.top, this.#number] = launch(site, Math.ceil(rows / height), warps[0] * warps[1]);
    this.row = this.top.variable("row", rows, counting(this.top.builder, this.#number, height, 0));
    const [{ bits }, { codes }] = [packed[0], this.#counts];
    const takesDigits =
      isHalf && packed.every((each) => suitsDigits(this.#quantisers(each, this.top.within(this.top.builder), 0), bits));
    this.#multiplier = (takesDigits ? asDigits : asFloats)(codes, bits);
    // Left alone, a vendor's compiler decodes far ahead, and takes the registers in which other blocks would have their loads in flight.
    const held = this.#multiplier.registers + packed.length * words * Math.ceil(height / (lanes[0] * warps[0]));
    const options = { ...site.program.options, maxRegisters: roundUp(held + spareRegisters, 8) };
    if (width >= vectors) site.program.update({ options });
  }

  /** Of a value that has an element for each term. */
  total(value: Value, kind: block.ReductionKind): Value {
    const type = new TileType(widened(arrayType(value).element), [this.#tiling.width, this.#counts.codes]);
    const terms = this.#overChunks(kind, type, (elements, turn) => this.#terms(value, kind, elements, turn));
    return [1, 0].reduce((source, axis) => this.top.builder.value(block.Reduce, { source, kind, axis }), terms);
  }

  product(left: Value, weights: PackedWeights, tensor: Value): Value {
    const [{ builder }, { height, width, warps }, { waveSize }] = [this.top, this.#tiling, this.#site.target];
    const parts = this.#overChunks("add", new TileType(f32, [height, width]), (elements, turn) => {
      const multiply = this.#held ?? this.#taking(left, elements, turn);
      if (elements === this.top) this.#held = multiply;
      return multiply(this.#vectors(weights, tensor, elements, turn));
    });
    // One trip through shared memory gives each row to a few lanes, where each row would else take every step of a warp's shuffles.
    const down = Math.min(binaryPart(warps[0] * warps[1]), height);
    const perWarp = Math.min(height / down, waveSize);
    const byRows = blockedLayout([height, width], {
      perThread: [1, Math.min(widestVector, width)],
      lanes: [perWarp, waveSize / perWarp],
      warps: [down, (warps[0] * warps[1]) / down],
      order: [1, 0],
    });
    const source = throughLayout(builder, this.#inOwnLayout(builder, parts), byRows);
    return builder.value(block.Reduce, { source, kind: "add", axis: 1 });
  }

  /** Combines what each chunk of the row gives. */
  #overChunks(
    kind: block.ReductionKind,
    type: block.TileType,
    of: (elements: TileElements, turn: Operand) => Value,
  ): Value {
    const [{ top }, upper] = [this, Math.ceil(this.#counts.vectors / this.#tiling.width)];
    if (upper === 1) return of(top, 0);
    const initial = [constant(top.builder, block.identityOf(kind, type.element), type)];
    return buildFor(top.builder, { upper, initial }, (inner, turn, [total]) => [
      arithmetic(inner)[kind](total, of(top.within(inner), turn)),
    ]).result;
  }

  /** Of a tile with an element for each vector of the block's, or with a further axis for that vector's words. */
  #layoutOf(shape: readonly number[]): Layout {
    const { lanes, warps } = this.#tiling;
    const [perThread, order] = [[1, 1, ...shape.slice(2)], [...shape.keys()].reverse()];
    return blockedLayout(shape, { perThread, lanes: [...lanes, 1], warps: [...warps, 1], order });
  }

  #inOwnLayout(builder: Builder, tile: Value): Value {
    return throughLayout(builder, tile, this.#layoutOf(tileType(tile).shape));
  }

  /** A chunk of a value that has an element for each term. Past the row's end it is the identity. */
  #terms(value: Value, kind: block.ReductionKind, elements: TileElements, turn: Operand): Value {
    const [{ builder }, { width, warps }, { vectors, codes }] = [elements, this.#tiling, this.#counts];
    const [{ cast, select }, type] = [
      arithmetic(builder),
      new TileType(widened(arrayType(value).element), [width, codes]),
    ];
    const vector = elements.variable("vector", vectors, counting(builder, turn, width, 0));
    const code = elements.variable("code", codes, counting(builder, 0, codes, 1));
    const chunk = cast(elements.at(value, vector.times(codes).plus(code)), type.element);
    const identity = constant(builder, block.identityOf(kind, type.element), type);
    const terms = select(...elements.together([elements.below({ vector: vectors }), chunk, identity]));
    const [run, count] = [Math.min(this.#multiplier.run, codes), warps[0] * warps[1]];
    const lanes = [(this.#site.target.waveSize * run) / codes, codes / run];
    return throughLayout(
      builder,
      terms,
      blockedLayout(type.shape, { perThread: [1, run], lanes, warps: [count, 1], order: [1, 0] }),
    );
  }

  #taking(left: Value, elements: TileElements, turn: Operand): Multiply {
    const layoutOf = (columns: number): Layout => this.#layoutOf([1, this.#tiling.width, columns]).permute([1, 2]);
    return this.#multiplier.take(elements, this.#terms(left, "add", elements, turn), layoutOf);
  }

  #quantisers({ scale, zero }: PackedWeights, elements: TileElements, turn: Operand): Quantiser[] {
    const { vectors, codes } = this.#counts;
    const column = elements.variable("column", vectors, counting(elements.builder, turn, this.#tiling.width, 1));
    const start = this.row.times(vectors).plus(column).times(codes);
    const tileOf = (value: Value, at: number): Value =>
      elements.at(value, constantOf(value) === undefined ? start.plus(at) : start);
    return range(codes).map((at) => ({ scale: tileOf(scale, at), zero: zero && tileOf(zero, at) }));
  }

  #vectors(weights: PackedWeights, tensor: Value, elements: TileElements, turn: Operand): Vectors {
    const [{ builder }, { height, width }, { bits, isSigned, zero }] = [elements, this.#tiling, weights];
    const shape = [height, width, this.#counts.words];
    const loaded = this.#inOwnLayout(builder, block.loadTile(builder, tensor, [this.#number, turn, 0], shape));
    const bias = isSigned ? 2 ** (bits - 1) : 0;
    return {
      words: unstacked(builder, arithmetic(builder).xor(loaded, (bias * (2 ** 32 - 1)) / (2 ** bits - 1)), [0, 1]),
      bias,
      quantisers: this.#quantisers(weights, elements, turn),
      hasWholeZeros: zero !== undefined && isByte(zero),
    };
  }
}

export function packedGemv(site: Site, kernel: KernelOp): void {
  const [products, packed] = [kernel.findAll(Matmul), packedWeightsIn(kernel, site.target) as PackedWeights[]];
  const gemv = new PackedGemv(
    site,
    packed,
    products.every(({ precision }) => precision === "half"),
  );
  const { top, row } = gemv;
  for (const op of kernel.body.operations) {
    if (op.is(Reduce)) {
      const total = arithmetic(top.builder).cast(gemv.total(op.source, op.kind), arrayType(op.result).element);
      top.bind(op.result, Position.constant(0), total);
    } else if (op.is(Matmul)) {
      const at = products.indexOf(op);
      top.bind(op.result, row, gemv.product(op.a, packed[at], site.weights[at]));
    }
  }
  const { source, map } = destinationOf(kernel.body.terminator.operands[0]);
  top.store(site.outputs[0], throughMap(map, row), top.at(source, row), top.below({ row: arrayType(source).size }));
}
