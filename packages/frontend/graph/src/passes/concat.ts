/** Brings concats together, so that one kernel has one choice of segment to make, and computes only that segment. */
import { applyPatterns, arith, eliminateDeadCode, gcd, i64, type Operation, pattern, type Value } from "@core/ir";
import { range } from "@dialect/gpu-layout";
import { Concat, Constant, Gather, type GraphOp, View } from "../dialect/ops.ts";
import { ArrayType, arrayType, Elements } from "../dialect/types.ts";
import { mapOf, permuted, reshaped, sliced, viewOf, wholeOf } from "../dialect/views.ts";
import { branchSize, largestKernel } from "../fusion/code-size.ts";
import { pinned } from "../sizes/decisions.ts";
import { isNumber, minus, plus, productOf, type Size, times } from "../sizes/size.ts";
import { applied } from "./simplify.ts";

/** concat(concat(a, b), c) → concat(a, b, c) */
const flattenNested = pattern(Concat, (outer, rewrite) => {
  // An inner concat with other users must exist anyway, and would be computed twice.
  const partsOf = (source: Value): readonly Value[] => {
    const inner = source.definedBy(Concat);
    return inner?.axis === outer.axis && source.hasOneUse ? inner.sources : [source];
  };
  if (outer.sources.every((source) => partsOf(source)[0] === source)) return;
  rewrite.replace(outer, rewrite.value(Concat, { sources: outer.sources.flatMap(partsOf), axis: outer.axis }));
});

/** A kernel reads every segment for each element, and takes no more than this in one concat. */
const mostSegments = largestKernel / branchSize / 2;

/** A longer list of positions would take the host too long. */
const longestListed = 2 ** 20;

/** concat(parts of x) → view(x) if they follow each other evenly, and else, if they are many, gather(x, their positions) */
const rejoinParts = pattern(Concat, (concat, rewrite) => {
  const { sources, axis, result } = concat;
  const { shape, size } = arrayType(result);
  const parts = sources.map((source) => {
    const view = source.definedBy(View);
    return view ? { whole: view.source, ...mapOf(view) } : { whole: source, ...wholeOf(arrayType(source).shape) };
  });
  const [{ whole, strides }] = parts;
  const isAlike = (part: (typeof parts)[number]): boolean =>
    part.whole === whole &&
    shape.every((extent, at) => at === axis || extent === 1 || part.strides[at] === strides[at]);
  const extent = shape[axis];
  if (size === 0 || sources.length < 2 || !isNumber(extent) || extent < 2 || extent > longestListed) return;
  if (!parts.every((part) => isAlike(part) && isNumber(part.shape[axis]))) return;
  const offsets = parts.flatMap((part) =>
    range(pinned(part.shape[axis])).map((at) => plus(part.offset, times(at, part.strides[axis]))),
  );
  const [first, step] = [offsets[0], minus(offsets[1], offsets[0])];
  if (offsets.every((offset, at) => offset === plus(first, times(at, step)))) {
    rewrite.replace(concat, viewOf(rewrite, whole, { shape, strides: strides.with(axis, step), offset: first }));
  } else if (sources.length > mostSegments && offsets.every(isNumber)) {
    const [least, greatest] = [Math.min, Math.max].map((pick) => offsets.reduce((a, b) => pick(a, b)));
    const pitch = offsets.reduce((common, offset) => gcd(common, offset - least), 0);
    const [height, others] = [(greatest - least) / pitch + 1, shape.toSpliced(axis, 1)];
    const slices = viewOf(rewrite, whole, {
      shape: [height, ...others],
      strides: [pitch, ...strides.toSpliced(axis, 1)],
      offset: least,
    });
    const elements = Elements.from(
      i64,
      offsets.map((offset) => (offset - least) / pitch),
    );
    const rows = rewrite.value(Constant, { elements }, new ArrayType(i64, [offsets.length]));
    const picked = rewrite.value(Gather, { table: reshaped(rewrite, slices, [height, productOf(others)]), rows });
    const order = others.map((_, at) => at + 1).toSpliced(axis, 0, 0);
    rewrite.replace(concat, permuted(rewrite, reshaped(rewrite, picked, [offsets.length, ...others]), order));
  }
});

/** concat(a, b, …, y, z) → concat(concat(a, b, …), …, concat(…, y, z)), of which fusion makes several kernels */
const nestSegments = pattern(Concat, (concat, rewrite) => {
  const { sources, axis } = concat;
  if (sources.length <= mostSegments) return;
  const runs = range(sources.length, mostSegments).map((start) =>
    rewrite.value(Concat, { sources: sources.slice(start, start + mostSegments), axis }),
  );
  rewrite.replace(concat, rewrite.value(Concat, { sources: runs, axis }));
});

/** op(concat(a, b), y) → concat(op(a, y₀), op(b, y₁)), where a and b are views, which cost nothing to read in a segment's place. */
const computeInSegments = pattern<Operation>(arith.elementwiseOps, (op, rewrite) => {
  const isPlain = (source: Value): boolean => !source.producer || source.producer.is(View);
  const concat = op.operands
    .flatMap((operand) => (operand.hasOneUse && operand.definedBy(Concat)) || [])
    .find(({ sources }) => sources.length > 1 && sources.every(isPlain));
  if (!concat || !op.result.hasOneUse) return;
  const { axis } = concat;
  let start: Size = 0;
  const sources = concat.sources.map((segment) => {
    const extent = arrayType(segment).shape[axis];
    const operands = op.operands.map((operand) =>
      operand === concat.result ? segment : sliced(rewrite, operand, axis, start, extent),
    );
    start = plus(start, extent);
    return applied(rewrite, op, operands);
  });
  rewrite.replace(op, rewrite.value(Concat, { sources, axis }));
});

export function fuseConcats(graph: GraphOp): void {
  applyPatterns(graph, [flattenNested, rejoinParts, computeInSegments]);
  // The rules leave behind the concats that they have flattened.
  eliminateDeadCode(graph);
  applyPatterns(graph, [nestSegments]);
}
