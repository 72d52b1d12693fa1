import { CompoundType, type DType, type Parser, ShapedType, type TermSyntax, typeText, type Value } from "@core/ir";
import { product } from "../../layout/extent.ts";
import { Layout } from "../../layout/layout.ts";

const shapedText = (keyword: string, shape: readonly number[], element: DType, layout?: Layout): string =>
  `${keyword}<${[...shape, element.name].join("x")}${layout ? `, ${layout.text}` : ""}>`;

/** An immutable array in the registers of a block's threads. It has a layout once layouts are assigned. */
export class TileType extends ShapedType {
  readonly element: DType;
  readonly shape: readonly number[];
  readonly layout: Layout | undefined;

  constructor(element: DType, shape: readonly number[], layout?: Layout) {
    super();
    if (!shape.every(Number.isInteger)) throw new TypeError(`a tile's extents are whole, unlike ${shape.join("×")}`);
    this.element = element;
    this.shape = shape;
    this.layout = layout;
  }

  withElement(element: DType): TileType {
    return new TileType(element, this.shape, this.layout);
  }

  withLayout(layout: Layout): TileType {
    return new TileType(this.element, layout.shape, layout);
  }

  protected print(): string {
    return shapedText("tile", this.shape, this.element, this.layout);
  }
}

/** A parameter in global memory. Its sizes are in the program's signature. */
export class TensorType extends CompoundType {
  readonly element: DType;
  readonly rank: number;

  constructor(element: DType, rank: number) {
    super();
    this.element = element;
    this.rank = rank;
  }

  protected print(): string {
    return `tensor<${this.element.name}, ${this.rank}>`;
  }
}

/** A buffer in shared memory. Its layout maps offsets, in elements, to coordinates. */
export class SharedType extends CompoundType {
  readonly element: DType;
  readonly shape: readonly number[];
  readonly layout: Layout | undefined;

  constructor(element: DType, shape: readonly number[], layout?: Layout) {
    super();
    this.element = element;
    this.shape = shape;
    this.layout = layout;
  }

  get rank(): number {
    return this.shape.length;
  }

  get bytes(): number {
    return (product(this.shape) * this.element.bits) / 8;
  }

  protected print(): string {
    return shapedText("shared", this.shape, this.element, this.layout);
  }
}

/** A tile-sized part of a tensor or a shared buffer. With no axes it is one element. */
export class WindowType extends CompoundType {
  readonly element: DType;
  readonly shape: readonly number[];

  constructor(element: DType, shape: readonly number[]) {
    super();
    this.element = element;
    this.shape = shape;
  }

  protected print(): string {
    return shapedText("window", this.shape, this.element);
  }
}

/** The type of a value, which must be one of those kinds. The verifier reports the error as the op's fault. */
function typeAmong<T>(value: Value, what: string, ...kinds: readonly (abstract new (...args: never[]) => T)[]): T {
  if (!kinds.some((kind) => value.type instanceof kind))
    throw new TypeError(`expected ${what}, not ${typeText(value.type)}`);
  return value.type as T;
}

export const tileType = (value: Value): TileType => typeAmong(value, "a tile", TileType);
export const sharedType = (value: Value): SharedType => typeAmong(value, "a shared buffer", SharedType);
export const windowType = (value: Value): WindowType => typeAmong(value, "a window", WindowType);
export const memoryType = (value: Value): TensorType | SharedType =>
  typeAmong<TensorType | SharedType>(value, "a tensor or a shared buffer", TensorType, SharedType);
export const matrixType = (value: Value): TileType | WindowType =>
  typeAmong<TileType | WindowType>(value, "a tile or a window", TileType, WindowType);

export const isTile = (value: Value): boolean => value.type instanceof TileType;

export function layoutOf(value: Value): Layout {
  const { layout } = typeAmong<TileType | SharedType>(value, "a tile or a shared buffer", TileType, SharedType);
  if (!layout) throw new TypeError(`${typeText(value.type)} has no layout`);
  return layout;
}

function parseShaped(parser: Parser): [DType, number[], Layout | undefined] {
  const shape = parser.extents();
  const element = parser.dtype();
  if (!parser.accept(",")) return [element, shape, undefined];
  const layout = parser.attribute();
  const fits = layout instanceof Layout && `${layout.shape}` === `${shape}` && layout.coversTile;
  return fits ? [element, shape, layout] : parser.fail(`expected a layout that covers ${shape.join("×")}`);
}

export const blockTerms: Readonly<Record<string, TermSyntax>> = {
  layout: Layout.parse,
  tile: (parser) => new TileType(...parseShaped(parser)),
  shared: (parser) => new SharedType(...parseShaped(parser)),
  window(parser) {
    const shape = parser.match(/(?=\d)/y) === undefined ? [] : parser.extents();
    return new WindowType(parser.dtype(), shape);
  },
  tensor(parser) {
    const element = parser.dtype();
    parser.expect(",");
    return new TensorType(element, parser.integer());
  },
};

/** How many 32-bit registers a tile takes in each thread. */
export const registersOf = (tile: Value): number =>
  (layoutOf(tile).size("register") * tileType(tile).element.bits) / 32;
