/** Scatters and atomics, an element at a time in row-major order. */
import { convertScalar, type FloatFormat, floatFormats, type OpOf, Refusal, type Scalar } from "@core/ir";
import { hostElements, type Tensor } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import type { Script } from "./script.ts";

type Elements = Record<number, Scalar> & { readonly length: number };

const formats: Partial<Record<string, FloatFormat>> = floatFormats;

export function emitScatter(script: Script, op: block.AtomicOp | OpOf<typeof block.Scatter>): void {
  const { base, mask, value, indices, location } = op;
  const { element } = block.memoryType(base);
  const update = block.atomicUpdate(op.is(block.Atomic) ? op.kind : "exchange", value);
  const [format, zero] = [formats[element.name], convertScalar(0, element)];

  function run(
    tensor: Tensor,
    active: Elements,
    values: Elements,
    coordinates: Elements[],
    old?: Elements,
    expected?: Elements,
  ): void {
    const cells = hostElements(tensor) as Elements;
    for (let at = 0; at < active.length; at++) {
      if (old) old[at] = zero;
      if (!active[at]) continue;
      let offset = tensor.offset;
      for (const [axis, along] of coordinates.entries()) {
        const position = Number(along[at]);
        if (position < 0 || position >= tensor.shape[axis])
          throw new Refusal("this writes outside its tensor, where its mask is true", { location });
        offset += position * tensor.strides[axis];
      }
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
