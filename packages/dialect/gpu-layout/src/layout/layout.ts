/**
 * A layout says where each element of a tile lives. It is a map *from* hardware *to* coordinates, because several
 * threads may hold one element, while no register holds two.
 *
 * Each input (register, lane, warp, block, or a shared-memory offset) is written in digits, and each digit has a basis:
 * the coordinates that it moves to. Here 4 lanes with 6 registers each hold a 2×12 tile:
 *
 *   register = [[0, 1], 3 * [0, 4]]            0 0 1 1 | 0 0 1 1 | 0 0 1 1      ← the lane that holds each element
 *   lane     = [[0, 2], [1, 0]]                2 2 3 3 | 2 2 3 3 | 2 2 3 3
 *
 * The bases of binary digits combine by XOR, which makes them a linear map over GF(2) ("Linear Layouts", arXiv
 * 2505.23819), and makes a swizzle just another basis. An extent such as 12 = 3 · 4 has an odd part too. It is covered by
 * odd digits, which are the most significant of their axis and are added. A zero basis makes copies.
 */
import { attribute, type Parser, Term } from "@core/ir";
import { BitSpan } from "./bit-span.ts";
import { binaryPart, log2, product } from "./extent.ts";

export const inputs = ["register", "lane", "warp", "block", "offset"] as const;
export type Input = (typeof inputs)[number];
export type Coordinates = readonly number[];

export interface Digit {
  /** 2, or an odd number. */
  readonly radix: number;
  readonly basis: Coordinates;
}

/** Each input's digits, least significant first. */
export type Digits = Readonly<Partial<Record<Input, readonly Digit[]>>>;
/** A value for each input. Those left out are 0. */
export type Position = Readonly<Partial<Record<Input, number>>>;

/** A digit, with the input that it belongs to and its place value there. */
export interface PlacedDigit extends Digit {
  readonly input: Input;
  readonly place: number;
}

export const isCopy = ({ basis }: Digit): boolean => basis.every((step) => step === 0);

export class Layout extends Term {
  readonly shape: readonly number[];
  readonly #digits: Digits;
  readonly #placed: readonly PlacedDigit[];
  #span: BitSpan | undefined;

  constructor(shape: readonly number[], digits: Digits) {
    super();
    this.shape = shape;
    this.#digits = digits;
    this.#placed = inputs.flatMap((input) => {
      let next = 1;
      return this.digits(input).map(({ radix, basis }) => {
        const place = next;
        next *= radix;
        return { radix, basis, input, place };
      });
    });
  }

  digits(input: Input): readonly Digit[] {
    return this.#digits[input] ?? [];
  }

  placed(...which: readonly Input[]): readonly PlacedDigit[] {
    return this.#placed.filter(({ input }) => which.includes(input));
  }

  /** How many values an input takes: registers per thread, say. */
  size(input: Input): number {
    return product(this.digits(input).map(({ radix }) => radix));
  }

  /** The element at a position. */
  apply(position: Position): number[] {
    const binary = this.shape.map(() => 0);
    const odd = this.shape.map(() => 0);
    for (const { input, place, radix, basis } of this.#placed) {
      const value = Math.floor((position[input] ?? 0) / place) % radix;
      if (value === 0) continue;
      for (let axis = 0; axis < basis.length; axis++) {
        if (radix === 2) binary[axis] ^= basis[axis];
        else odd[axis] += value * basis[axis];
      }
    }
    return binary.map((low, axis) => low + odd[axis]);
  }

  /** A position that holds the element, preferring registers to lanes and lanes to warps. The layout covers its tile. */
  locate(coordinates: Coordinates): Record<Input, number> {
    const position = { register: 0, lane: 0, warp: 0, block: 0, offset: 0 };
    const binary = this.#placed.filter(({ radix }) => radix === 2);
    const chosen = this.#binarySpan().express(this.#pack(coordinates));
    if (chosen === undefined) throw new Error(`${this.text} does not hold [${coordinates}]`);
    for (const [at, { input, place }] of binary.entries()) if (chosen & (1 << at)) position[input] += place;
    for (const { input, place, radix, basis } of this.#placed) {
      const axis = basis.findIndex((step) => step > 0);
      if (radix > 2 && axis >= 0) position[input] += place * (Math.floor(coordinates[axis] / basis[axis]) % radix);
    }
    return position;
  }

  /** Whether every element is held somewhere, and nothing outside the tile is. */
  get coversTile(): boolean {
    const { shape } = this;
    const low = shape.map(binaryPart);
    const isInRange = ({ radix, basis }: Digit): boolean =>
      basis.length === shape.length &&
      (radix === 2
        ? basis.every((step, axis) => step >= 0 && step < low[axis])
        : radix > 2 && radix % 2 === 1 && basis.filter((step) => step !== 0).length <= 1);
    const oddDigitsStack = (extent: number, axis: number): boolean =>
      this.#placed
        .filter(({ radix, basis }) => radix > 2 && basis[axis] !== 0)
        .sort((a, b) => a.basis[axis] - b.basis[axis])
        .reduce((covered, { radix, basis }) => (basis[axis] === covered ? covered * radix : Number.NaN), low[axis]) ===
      extent;
    return (
      this.#placed.every(isInRange) && shape.every(oddDigitsStack) && this.#binarySpan().rank === log2(product(low))
    );
  }

  /** The same digits with other bases, on a tile of another shape. */
  mapBases(shape: readonly number[], map: (basis: Coordinates) => Coordinates): Layout {
    const mapped = (input: Input): Digit[] =>
      this.digits(input).map(({ radix, basis }) => ({ radix, basis: map(basis) }));
    return new Layout(shape, Object.fromEntries(inputs.map((input) => [input, mapped(input)])));
  }

  withDigits(input: Input, digits: readonly Digit[]): Layout {
    return new Layout(this.shape, { ...this.#digits, [input]: digits });
  }

  /** Axis `i` of the result is axis `order[i]` of this, or a new axis of extent 1 where that is -1. */
  permute(order: readonly number[]): Layout {
    const shape = order.map((axis) => this.shape[axis] ?? 1);
    return this.mapBases(shape, (basis) => order.map((axis) => basis[axis] ?? 0));
  }

  /** What a reduction to `shape` leaves, and a broadcast from it needs: axes that shrink to 1 become copies. */
  collapse(shape: readonly number[]): Layout {
    const flattened = this.mapBases(shape, (basis) => basis.map((step, axis) => (shape[axis] === 1 ? 0 : step)));
    return flattened.withoutRegisterCopies();
  }

  withoutRegisterCopies(): Layout {
    const registers = this.digits("register").filter((digit) => !isCopy(digit));
    return this.withDigits("register", registers);
  }

  /** Whether each thread holds the same elements in both, so that one becomes the other by renaming registers. */
  sharesThreadsWith(other: Layout): boolean {
    return this.withDigits("register", []).equals(other.withDigits("register", []));
  }

  /** How many neighbours along `axis` a thread holds, in aligned runs. The registers need not be neighbours too. */
  run(axis: number, among: readonly Input[] = ["register"]): number {
    const steps = ({ radix, basis }: Digit, step: number): boolean =>
      radix === 2 && basis.every((value, at) => value === (at === axis ? step : 0));
    const digits = this.placed(...among);
    let length = 1;
    while (digits.some((digit) => steps(digit, length))) length *= 2;
    return length;
  }

  protected print(): string {
    const digit = ({ radix, basis }: Digit): string => `${radix === 2 ? "" : `${radix} * `}[${basis.join(", ")}]`;
    const used = inputs.filter((input) => this.digits(input).length > 0);
    const fields = used.map((input) => `${input} = [${this.digits(input).map(digit).join(", ")}]`);
    return `layout<${[`[${this.shape.join(", ")}]`, ...fields].join(", ")}>`;
  }

  static parse(parser: Parser): Layout {
    const integers = (): number[] => parser.list("[", "]", () => parser.integer());
    const digit = (): Digit => {
      const radix = parser.sees("[") ? 2 : Number.parseInt(parser.token(/\d+\s*\*/y, "a basis"), 10);
      return { radix, basis: integers() };
    };
    const shape = integers();
    const digits: Partial<Record<Input, Digit[]>> = {};
    while (parser.accept(",")) {
      const input = parser.word();
      if (!attribute.oneOf(...inputs).accepts(input)) return parser.fail(`a layout's inputs are ${inputs.join(", ")}`);
      parser.expect("=");
      digits[input] = parser.list("[", "]", digit);
    }
    return new Layout(shape, digits);
  }

  /** The binary parts of the coordinates, side by side in one integer. */
  #pack(coordinates: Coordinates): number {
    return this.shape.reduce(
      (bits, extent, axis) => bits * binaryPart(extent) + (coordinates[axis] % binaryPart(extent)),
      0,
    );
  }

  #binarySpan(): BitSpan {
    this.#span ??= new BitSpan(this.#placed.filter(({ radix }) => radix === 2).map(({ basis }) => this.#pack(basis)));
    return this.#span;
  }
}
