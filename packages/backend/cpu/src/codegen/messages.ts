/** Assertions, which stop the launch, and checks, which leave their words and go on. */
import { i64, type OpOf } from "@core/ir";
import { checkWords, rowMajorStrides } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import type { Context, Memory } from "./context.ts";
import { offsetOf } from "./homes.ts";
import { eachElement, rangesOf } from "./loops.ts";
import { update } from "./windows.ts";
import { plainLocation } from "./writer.ts";

export function emitAssert(context: Context, op: OpOf<typeof block.Assert>): void {
  const message = { ...block.messageOf(op), location: plainLocation(op) };
  const { shape } = message;
  eachElement(
    context,
    rangesOf(shape),
    [op.condition],
    (elements, at) =>
      `if (!${elements.at(op.condition, at).text}) ${context.writer.fault({ message }, offsetOf(rowMajorStrides(shape), at))}`,
    { isOrdered: true },
  );
}

export function emitCheck(context: Context, { words, mask, value, positions, least, greatest }: block.CheckOp): void {
  const [{ writer }, memory] = [context, context.memories.get(words) as Memory];
  const ranges = rangesOf(block.tileType(value).shape);
  const [found, any] = [writer.fresh(), `${memory.pointer}[${checkWords.any}]`];
  const offends = (active: string, element: string): string =>
    `(${active} & ((f64)${element} < ${least}.0 | (f64)${element} > ${greatest}.0))`;
  writer.line(`int ${found} = 0;`);
  eachElement(
    context,
    ranges,
    [mask, value],
    (elements, at) => `${found} |= ${offends(elements.at(mask, at).text, elements.at(value, at).text)};`,
    { isOrdered: true },
  );
  if (!positions) {
    writer.line(`if (${found}) __atomic_store_n(&${any}, 1, __ATOMIC_RELAXED);`);
    return;
  }
  const { lastPosition, largestOffender } = checkWords;
  writer.line(`if (${found}) {`);
  eachElement(
    context,
    ranges,
    [mask, value, positions],
    (elements, at) => {
      const [active, offender, position] = [mask, value, positions].map((tile) => elements.at(tile, at).text);
      const first = `(${lastPosition + 1} - least(${position}, ${lastPosition})) * (1ll << 32) + greatest(least(${offender}, ${largestOffender}), -${largestOffender})`;
      const earliest = update(
        { ...memory, dtype: i64 },
        `${memory.pointer}[${checkWords.first}]`,
        (old) => `greatest(${old}, ${first})`,
        true,
      );
      return `if (${offends(active, offender)}) { __atomic_store_n(&${any}, ${offender}, __ATOMIC_RELAXED); ${earliest}; }`;
    },
    { isOrdered: true },
  );
  writer.line("}");
}
