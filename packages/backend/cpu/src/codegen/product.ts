/**
 * Products. A *micro-kernel* keeps a few rows by a few vectors of sums in registers, and adds one term to each at a time: a row of the
 * right factor in vectors, times one element for each row of the left. So the left may have any strides, and the right needs rows.
 */

import { constantOf, type DType, i8, u8, type Value } from "@core/ir";
import type { ProcessorInfo } from "@core/runtime";
import { block, range } from "@dialect/gpu-layout";
import { asWords, byteDot, termsInWord } from "./byte-products.ts";
import type { Context } from "./context.ts";
import { cellOf, type Home } from "./homes.ts";
import { homeOfSums } from "./in-place.ts";
import { copyHome, copyOf, eachElement, rangesOf } from "./loops.ts";
import { bytesOfType, valueType } from "./scalars.ts";
import { loadTile } from "./windows.ts";
import { lineBytes } from "./writer.ts";

interface Blocking {
  readonly rows: number;
  readonly vectors: number;
  readonly lanes: number;
}

/** More rows than this would need more registers for their addresses than there are. */
const mostRows = 8;
/** Of sums of bytes, in a vector register. */
const fewestLanes = 4;

/** Only here may a product be fused with a sum. Each compiler has its own way to be told. */
const contracting = (head: string, body: string): string => `#ifndef __clang__
__attribute__((optimize("fp-contract=fast", "wrapv", "no-strict-aliasing")))
#endif
static __attribute__((noinline)) ${head} {
#ifdef __clang__
#pragma clang fp contract(fast)
#endif
${body}
}`;

interface Form {
  readonly ofBytes: boolean;
  /** Whether the sums start from zero, whatever `c` holds. */
  readonly isFresh: boolean;
}

/** c += a · b. With each term it also asks the cache for `pace` more bytes from `ahead` on, which the next product will want. */
function microKernel(
  { unit }: Context,
  type: string,
  { rows, vectors, lanes }: Blocking,
  { ofBytes, isFresh }: Form,
): string {
  const name = `${isFresh ? "multiply" : "accumulate"}_${ofBytes ? "bytes" : type}_${rows}x${vectors}x${lanes}`;
  const each = (line: (row: number, vector: number) => string): string =>
    range(rows)
      .flatMap((row) => range(vectors).map((vector) => line(row, vector)))
      .join("\n");
  const sum = (row: number, vector: number): string => `*(V*)(c + ${row} * c_row + ${vector * lanes})`;
  const step = (row: number, vector: number): string => {
    const [sums, left, right] = [`c${row}_${vector}`, `a[${row} * a_row]`, `b${vector}`];
    return ofBytes ? byteDot(sums, left, right) : `${sums} += ${left} * ${right};`;
  };
  const head = `void ${name}(${type}* c, i64 c_row, const ${type}* a, i64 a_row, i64 a_step, const ${type}* b, i64 b_row, i64 length, u64 ahead, u64 pace)`;
  const body = `typedef VECTOR(${type}, ${lanes}) V;
${each((row, vector) => `V c${row}_${vector} = ${isFresh ? "{0}" : sum(row, vector)};`)}
#pragma GCC unroll 2
for (; length > 0; length--, a += a_step, b += b_row, ahead += pace) {
__builtin_prefetch((const void*)ahead, 0, 2);
${range(vectors)
  .map((vector) => `const V b${vector} = *(const V*)(b + ${vector * lanes});`)
  .join("\n")}
${each(step)}
}
${each((row, vector) => `${sum(row, vector)} = c${row}_${vector};`)}`;
  unit.routines.set(name, contracting(head, body));
  return name;
}

/** So many of one kind, side by side from `start` on. */
interface Series<Kind> {
  readonly start: number;
  readonly count: number;
  readonly kind: Kind;
}

/** The widest panels that the registers allow, and for what is left, fewer vectors and then shorter ones. */
function panelsOf(columns: number, type: string, { vectorBytes, vectorRegisters }: ProcessorInfo) {
  const panels: Series<Omit<Blocking, "rows">>[] = [];
  for (let [start, lanes] = [0, vectorBytes / bytesOfType(type)]; start < columns; ) {
    while (lanes > columns - start) lanes /= 2;
    const vectors = Math.min(vectorRegisters / 8, Math.floor((columns - start) / lanes));
    const count = Math.floor((columns - start) / (vectors * lanes));
    panels.push({ start, count, kind: { vectors, lanes } });
    start += count * vectors * lanes;
  }
  return panels;
}

/** Bands of nearly one height. */
function bandsOf(rows: number, vectors: number, { vectorRegisters }: ProcessorInfo): Series<number>[] {
  const count = Math.ceil(rows / Math.min(mostRows, Math.floor((vectorRegisters - vectors - 1) / vectors)));
  const [short, tall] = [Math.floor(rows / count), rows % count];
  const bands = [
    { start: 0, count: tall, kind: short + 1 },
    { start: tall * (short + 1), count: count - tall, kind: short },
  ];
  return bands.filter((band) => band.count > 0);
}

function factorOf(context: Context, factor: Value, dtype: DType, needsRows: boolean, isCut: boolean): Home {
  const [{ shape }, type] = [block.matrixType(factor), valueType(dtype)];
  const known = block.isTile(factor)
    ? (context.locate(factor) ?? copyOf(context, factor, type))
    : loadTile(context, factor);
  if (!isCut && known.type === type && (!needsRows || known.strides[1] === 1 || shape[1] === 1)) return known;
  const home = context.newHome(dtype, shape);
  copyHome(context, shape, known, home);
  const cut = (cell: string): string => `${cell} = f32_of_bits(bits_of_f32(${cell}) & (u32)${block.tf32Mask});`;
  if (isCut) eachElement(context, rangesOf(shape), [], (_, at) => cut(cellOf(home, at)));
  return home;
}

export function emitDot(context: Context, op: block.DotOp): void {
  const [{ writer, unit }, { element, shape }] = [context, block.tileType(op.result)];
  const [[rows, columns], left, type] = [shape, block.matrixType(op.a), valueType(element)];
  const isWhole = left.shape[1] % termsInWord === 0 && columns % fewestLanes === 0;
  const ofBytes = unit.processor.hasByteDot && (left.element === i8 || left.element === u8) && isWhole;
  const factors = [op.a, op.b].map((factor, at) =>
    factorOf(context, factor, ofBytes ? left.element : element, at === 1, op.precision !== undefined),
  );
  const isFresh = !ofBytes && Object.is(constantOf(op.accumulator), 0);
  const c = isFresh ? context.newHome(element, shape) : homeOfSums(context, op);
  const [a, b] = ofBytes ? asWords(context, factors, c, [rows, columns, left.shape[1]]) : factors;
  const length = left.shape[1] / (ofBytes ? termsInWord : 1);
  for (const panels of panelsOf(columns, type, unit.processor)) {
    const width = panels.kind.vectors * panels.kind.lanes;
    const bands = bandsOf(rows, panels.kind.vectors, unit.processor);
    writer.line(
      `for (i64 column = ${panels.start}; column < ${panels.start + panels.count * width}; column += ${width}) {`,
    );
    writer.line(`const ${type}* panel = ${b.pointer} + column; i64 pitch = ${b.strides[0]};`);
    // Where a tensor is stored panel by panel, the next one follows this. Each band asks for a part of it.
    const bandCount = bands.reduce((sum, { count }) => sum + count, 0);
    const share = Math.min(lineBytes, Math.ceil((width * bytesOfType(type)) / bandCount));
    writer.line(`const u64 pace = pitch == ${columns} ? ${share} : 0;`);
    writer.line(
      `u64 ahead = (u64)${b.pointer} + (pace ? (${length * columns} + column * ${length}) * sizeof *panel : 0);`,
    );
    // Rows that lie far apart crowd each other out of the cache.
    if (rows > 2 * mostRows && typeof b.strides[0] === "string") {
      const { pointer } = context.newHome(element, [length, width]);
      writer.line(`if (pitch != ${columns}) {
for (i64 at = 0; at < ${length}; at++) __builtin_memcpy(${pointer} + at * ${width}, panel + at * pitch, ${width} * sizeof *panel);
panel = ${pointer}; pitch = ${width};
}`);
    }
    for (const { start, count, kind } of bands) {
      const multiply = microKernel(context, type, { rows: kind, ...panels.kind }, { ofBytes, isFresh });
      const [sums, band] = [`${c.pointer} + row * ${columns} + column`, `${a.pointer} + row * ${a.strides[0]}`];
      writer.line(`for (i64 row = ${start}; row < ${start + count * kind}; row += ${kind}, ahead += ${length} * pace)
${multiply}(${sums}, ${columns}, ${band}, ${a.strides.join(", ")}, panel, pitch, ${length}, ahead, pace);`);
    }
    writer.line("}");
  }
  context.homes.set(op.result, c);
}
