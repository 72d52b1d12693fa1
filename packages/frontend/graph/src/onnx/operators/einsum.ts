/** Einsum, as diagonals, sums, and one batched product for each further operand. */

import { refuse } from "@core/ir";
import { commonShape } from "../../builder/shapes.ts";
import type { GraphValue } from "../../builder/value.ts";
import { agree, pinned } from "../../sizes/decisions.ts";
import type { Shape } from "../../sizes/shape.ts";
import { productOf, type Size } from "../../sizes/size.ts";

/** An array with a label for each axis. The axes of an ellipsis are labelled by how far they are from its end. */
interface Labelled {
  readonly x: GraphValue;
  readonly labels: readonly string[];
}

const dotted = (count: number): string[] => Array.from({ length: count }, (_, at) => `.${count - at}`);
const isDotted = (label: string): boolean => label.startsWith(".");

function labelsIn(term: string, hidden: (named: number) => number): string[] {
  if (!/^[A-Za-z]*(\.\.\.)?[A-Za-z]*$/.test(term)) refuse(`${JSON.stringify(term)} is not a term of an equation`);
  const [before, after] = term.split("...");
  return after === undefined ? [...before] : [...before, ...dotted(hidden(term.length - 3)), ...after];
}

const extentOf = ({ x, labels }: Labelled, label: string): Size => x.sizes[labels.indexOf(label)] ?? 1;

/** With its axes in the order of `wanted`, and one of extent 1 for each label that it lacks. */
const arranged = (operand: Labelled, wanted: readonly string[]): GraphValue =>
  operand.x
    .permute(wanted.map((label) => operand.labels.indexOf(label)).filter((axis) => axis >= 0))
    .reshape(wanted.map((label) => extentOf(operand, label)));

/** Takes the diagonal of each label that stands twice. */
function withoutRepeats({ x, labels }: Labelled): Labelled {
  const second = labels.findIndex((label, axis) => labels.indexOf(label) < axis);
  if (second < 0) return { x, labels };
  const first = labels.indexOf(labels[second]);
  const extent = pinned(x.sizes[first]);
  if (!agree(x.sizes[second], extent)) refuse(`the axes of ${x} that are labelled ${labels[first]} differ`);
  const square = x.moveAxis(second, -1).moveAxis(first, -2);
  const diagonal = square.reshape([...square.sizes.slice(0, -2), extent ** 2]).slice(-1, 0, undefined, extent + 1);
  return withoutRepeats({ x: diagonal, labels: [...labels.toSpliced(second, 1).toSpliced(first, 1), labels[first]] });
}

function summedTo({ x, labels }: Labelled, kept: readonly string[]): Labelled {
  const axes = [...labels.keys()].filter((axis) => !kept.includes(labels[axis]));
  return { x: x.sum(axes).squeeze(axes), labels: labels.filter((label) => kept.includes(label)) };
}

function contracted(left: Labelled, right: Labelled, kept: readonly string[]): Labelled {
  const [a, b] = [summedTo(left, [...kept, ...right.labels]), summedTo(right, [...kept, ...left.labels])];
  const shared = a.labels.filter((label) => b.labels.includes(label));
  const [rows, columns] = [a, b].map(({ labels }) => labels.filter((label) => !shared.includes(label)));
  const [batch, inner] = [true, false].map((stays) => shared.filter((label) => kept.includes(label) === stays));
  const labels = [...batch, ...rows, ...columns];
  if (inner.length === 0) return { x: arranged(a, labels).mul(arranged(b, labels)), labels };
  const extents = (group: readonly string[]): Shape =>
    commonShape([a, b].map((operand) => group.map((label) => extentOf(operand, label))));
  const matrices = (operand: Labelled, down: readonly string[], across: readonly string[]): GraphValue => {
    const leading = batch.map((label) => extentOf(operand, label));
    return arranged(operand, [...batch, ...down, ...across])
      .broadcast([...leading, ...extents(down), ...extents(across)])
      .reshape([...leading, productOf(extents(down)), productOf(extents(across))]);
  };
  return {
    x: matrices(a, rows, inner)
      .matmul(matrices(b, inner, columns))
      .reshape(extents(labels)),
    labels,
  };
}

export function einsum(equation: string, inputs: readonly GraphValue[]): GraphValue {
  const [left, right, ...surplus] = equation.replaceAll(" ", "").split("->");
  const terms = left.split(",");
  if (terms.length !== inputs.length || surplus.length > 0)
    refuse(`${JSON.stringify(equation)} is no equation for ${inputs.length} inputs`);
  const operands = inputs.map((x, at) => {
    const labels = labelsIn(terms[at], (named) => x.rank - named);
    return labels.length === x.rank ? { x, labels } : refuse(`"${terms[at]}" does not label the axes of ${x}`);
  });
  const all = operands.flatMap(({ labels }) => labels);
  const single = all.filter((label) => !isDotted(label) && all.indexOf(label) === all.lastIndexOf(label));
  const result = labelsIn(right ?? `...${single.sort().join("")}`, () => new Set(all.filter(isDotted)).size);
  if (result.some((label, axis) => !all.includes(label) || result.indexOf(label) < axis)) {
    refuse(`"${right}" should name labels of the inputs, each once`);
  }
  const product = operands
    .map(withoutRepeats)
    .reduce((a, b, at) => contracted(a, b, [...result, ...operands.slice(at + 1).flatMap(({ labels }) => labels)]));
  return arranged(summedTo(product, result), result);
}
