/** The code for tensors, shared buffers and windows. */
import {
  convertScalar,
  type DType,
  type FloatFormat,
  formatOf,
  isFloat,
  javascriptLiteral,
  type OpOf,
  Refusal,
  type Scalar,
  type Value,
} from "@core/ir";
import { hostElements, rowMajorStrides } from "@core/runtime";
import { block, product } from "@dialect/gpu-layout";
import { nest, offsetBy, type Script } from "./script.ts";

type Expression = string | number;

/** A tensor or a shared buffer. */
interface Memory {
  readonly dtype: DType;
  readonly array: string;
  readonly offset: Expression;
  readonly sizes: readonly Expression[];
  readonly strides: readonly Expression[];
  /** Set where the array holds bits and not values. */
  readonly format?: FloatFormat;
}

interface Window {
  readonly memory: Memory;
  readonly shape: readonly number[];
  /** Where its first element would be, whether that is inside or not. */
  readonly offset: string;
  /** Whether it is inside on the axes of the base along which it does not run. */
  readonly isInside: string;
  /** For each axis, its stride and the positions that are inside: `stride0`, `from0`, `to0`, … */
  readonly axes: Readonly<Record<string, Expression>>;
}

const literalFill = (fill: Scalar | undefined, dtype: DType): string =>
  javascriptLiteral(fill ?? convertScalar(0, dtype));

export class MemoryEmitter {
  readonly #script: Script;
  readonly #memories = new Map<Value, Memory>();
  readonly #windows = new Map<Value, Window>();

  constructor(script: Script) {
    this.#script = script;
  }

  /** `tensor`'s own variable must hold the `Tensor` by now. */
  declareTensor(tensor: Value): void {
    const script = this.#script;
    const name = script.name(tensor);
    const { element, rank } = block.memoryType(tensor);
    const each = (field: string): string[] =>
      Array.from({ length: rank }, (_, axis) => script.let(`${name}.${field}[${axis}]`));
    this.#memories.set(tensor, {
      dtype: element,
      array: script.let(`${script.import(hostElements)}(${name})`),
      offset: script.let(`${name}.offset`),
      sizes: each("shape"),
      strides: each("strides"),
      format: formatOf(element),
    });
  }

  /** A fresh buffer holds what no right program could have put there, so that reading it shows in the results. */
  allocate(buffer: Value): void {
    const { element, shape } = block.sharedType(buffer);
    const array = this.#script.name(buffer);
    const poison = isFloat(element) ? Number.NaN : convertScalar(0x5a5a5a5an, element);
    this.#script.line(`${array}.fill(${javascriptLiteral(poison)});`);
    this.#memories.set(buffer, { dtype: element, array, offset: 0, sizes: shape, strides: rowMajorStrides(shape) });
  }

  window(op: block.WindowOp): void {
    const script = this.#script;
    const memory = this.#memoryOf(op.base);
    const { shape } = block.windowType(op.result);
    const [origin, start, end] = [op.origin, op.start, op.end].map((list) =>
      list.map((value) => `Number(${script.name(value)})`),
    );
    const from = origin.map((at, axis) => `Math.max(${start[axis]}, 0, ${at}) - ${at}`);
    const to = origin.map((at, axis) => `Math.min(${end[axis]}, ${memory.sizes[axis]}) - ${at}`);
    const fixed = [...origin.keys()].filter((axis) => !op.axes.includes(axis));
    const axes = op.axes.flatMap((along, axis) => [
      [`stride${axis}`, along < 0 ? 0 : memory.strides[along]],
      [`from${axis}`, along < 0 ? 0 : script.let(from[along])],
      [`to${axis}`, along < 0 ? 1 : script.let(`Math.min(${to[along]}, ${shape[axis]})`)],
    ]);
    this.#windows.set(op.result, {
      memory,
      shape,
      offset: script.let([memory.offset, ...origin.map((at, axis) => `${at} * ${memory.strides[axis]}`)].join(" + ")),
      isInside: script.let(fixed.map((axis) => `${from[axis]} === 0 && ${to[axis]} > 0`).join(" && ") || "true"),
      axes: Object.fromEntries(axes),
    });
  }

  /** Returns the array or the scalar that holds what was read. A tile goes into `tile`, if that is given. */
  load(source: Value, fill?: Scalar, tile?: string): string {
    const script = this.#script;
    const window = this.#windowOf(source);
    const { memory, shape, offset, isInside, axes } = window;
    const missing = literalFill(fill, memory.dtype);
    if (shape.length === 0)
      return script.let(`${isInside} ? ${this.#decode(memory, `${memory.array}[${offset}]`)} : ${missing}`);
    const values = tile ?? script.array(memory.dtype, product(shape));
    const isWhole = ["isInside", ...shape.map((extent, axis) => `from${axis} === 0 && to${axis} === ${extent}`)];
    const table = memory.format ? `const table = ${script.import(memory.format.table())};` : "";
    const loop = eachInside(shape, (held, stored) => `${held} = ${memory.format ? `table[${stored}]` : stored};`);
    const body = `${table}\nif (!(${isWhole.join(" && ")})) values.fill(${missing});\n${loop}`;
    script.call([memory.dtype], { values, array: memory.array, offset, isInside, ...axes }, body);
    return values;
  }

  store(values: string, target: Value, adds = false): void {
    const assign = adds ? "+=" : "=";
    const { memory, shape, offset, isInside, axes } = this.#windowOf(target);
    const encode = (value: string): string =>
      memory.format ? `${this.#script.import(memory.format.encode)}(${value})` : value;
    if (shape.length === 0) {
      this.#script.line(`if (${isInside}) ${memory.array}[${offset}] ${assign} ${encode(values)};`);
    } else {
      const body = eachInside(shape, (held, stored) => `${stored} ${assign} ${encode(held)};`);
      this.#script.call([memory.dtype], { values, array: memory.array, offset, isInside, ...axes }, body);
    }
  }

  gather({ base, mask, indices, fill, result, location }: OpOf<typeof block.Gather>): void {
    const script = this.#script;
    const memory = this.#memoryOf(base);
    const refuse = script.import((): never => {
      throw new Refusal("this gather reads outside its tensor or buffer, where its mask is true", { location });
    });
    const perAxis = indices.flatMap((tile, axis) => [
      [`indices${axis}`, script.name(tile)],
      [`size${axis}`, memory.sizes[axis]],
      [`stride${axis}`, memory.strides[axis]],
    ]);
    const steps = indices.map(
      (_, axis) =>
        `const i${axis} = Number(indices${axis}[at]); if (i${axis} < 0 || i${axis} >= size${axis}) ${refuse}();`,
    );
    const element = `array[offset + ${offsetBy(indices.map((_, axis) => `stride${axis}`))}]`;
    const args = { values: script.name(result), mask: script.name(mask), array: memory.array, offset: memory.offset };
    script.call(
      [result, ...indices],
      { ...args, ...Object.fromEntries(perAxis) },
      `for (let at = 0; at < values.length; at++) {
        if (!mask[at]) { values[at] = ${literalFill(fill, memory.dtype)}; continue; }
        ${steps.join("\n")}
        values[at] = ${this.#decode(memory, element)};
      }`,
    );
  }

  #decode({ format }: Memory, stored: string): string {
    return format ? `${this.#script.import(format.table())}[${stored}]` : stored;
  }

  #memoryOf(base: Value): Memory {
    return this.#memories.get(base) ?? refuseIndirect(base);
  }

  #windowOf(window: Value): Window {
    return this.#windows.get(window) ?? refuseIndirect(window);
  }
}

function refuseIndirect(value: Value): never {
  const { location } = value.producer ?? value.region.owner;
  throw new Refusal("the cpu device cannot carry a buffer or a window through a loop or a branch", { location });
}

/** The loops over a window's elements that are inside. `move` is given one in the tile, and the same one in memory. */
function eachInside(shape: readonly number[], move: (held: string, stored: string) => string): string {
  const held = `values[${offsetBy(rowMajorStrides(shape))}]`;
  const stored = `array[offset + ${offsetBy(shape.map((_, axis) => `stride${axis}`))}]`;
  const ranges = shape.map((_, axis) => [`from${axis}`, `to${axis}`] as const);
  return `if (isInside) ${nest(ranges, move(held, stored))}`;
}
