/** Scatters, atomics and loads through pointers, an element at a time in row-major order. */
import { convertScalar, formatOf, type Operation, type OpOf, Refusal, type Scalar } from "@core/ir";
import { footprint, hostElements, rowMajorStrides, type Tensor } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import type { Script } from "./script.ts";

type Elements = Record<number, Scalar> & { readonly length: number };

function refuseOutside({ location }: Operation): never {
  throw new Refusal("this reaches outside its tensor, where its mask is true", { location });
}

function byCoordinates(
  { offset, shape, strides }: Pick<Tensor, "offset" | "shape" | "strides">,
  coordinates: readonly Elements[],
  at: number,
  op: Operation,
): number {
  return coordinates.reduce((sum, along, axis) => {
    const position = Number(along[at]);
    return position >= 0 && position < shape[axis] ? sum + position * strides[axis] : refuseOutside(op);
  }, offset);
}

/** A pointer may go anywhere from the tensor's lowest element to its highest. */
function byOffset(tensor: Tensor, op: Operation): (distance: Scalar) => number {
  const { start, end } = footprint(tensor);
  return (distance) => {
    const offset = tensor.offset + Number(distance);
    return offset >= start && offset < end ? offset : refuseOutside(op);
  };
}

export function emitPointerLoad(script: Script, op: OpOf<typeof block.Gather>): void {
  const { element } = block.memoryType(op.base);
  const [format, fill] = [formatOf(element), op.fill ?? convertScalar(0, element)];

  function run(tensor: Tensor, active: Elements, offsets: Elements, values: Elements): void {
    const [cells, pointed] = [hostElements(tensor) as Elements, byOffset(tensor, op)];
    for (let at = 0; at < active.length; at++) {
      const held = active[at] ? cells[pointed(offsets[at])] : undefined;
      values[at] = held === undefined ? fill : format ? format.decode(Number(held)) : held;
    }
  }

  script.line(`${script.import(run)}(${[...op.operands, op.result].map((value) => script.name(value))});`);
}

export function emitScatter(script: Script, op: block.AtomicOp | OpOf<typeof block.Scatter>): void {
  const { base, mask, value, indices, flat } = op;
  const { element } = block.memoryType(base);
  const update = block.atomicUpdate(op.is(block.Atomic) ? op.kind : "exchange", value);
  // A shared buffer is an array of values, and a tensor holds their bits.
  const shape = base.type instanceof block.SharedType ? base.type.shape : undefined;
  const [format, zero] = [shape ? undefined : formatOf(element), convertScalar(0, element)];

  function run(
    memory: Tensor | Elements,
    active: Elements,
    values: Elements,
    coordinates: Elements[],
    old?: Elements,
    expected?: Elements,
  ): void {
    const cells = (shape ? memory : hostElements(memory as Tensor)) as Elements;
    const tensor = shape ? { offset: 0, shape, strides: rowMajorStrides(shape) } : (memory as Tensor);
    const pointed = flat ? byOffset(memory as Tensor, op) : undefined;
    for (let at = 0; at < active.length; at++) {
      if (old) old[at] = zero;
      if (!active[at]) continue;
      const offset = pointed ? pointed(coordinates[0][at]) : byCoordinates(tensor, coordinates, at, op);
      const held = format ? format.decode(Number(cells[offset])) : cells[offset];
      const next = update(held, values[at], expected?.[at]);
      cells[offset] = format ? format.encode(Number(next)) : next;
      if (old) old[at] = held;
    }
  }

  const names = (values: readonly (typeof base | undefined)[]): string =>
    values.map((each) => each && script.name(each)).join(", ");
  const more = op.is(block.Atomic) ? names([op.result, op.expected]) : "";
  script.line(`${script.import(run)}(${names([base, mask, value])}, [${names(indices)}], ${more});`);
}
