/**
 * What a kernel's pointers take for granted. Offsets that leave an axis's stride out, as `row * N + column` does for both
 * axes, are right only if that axis lies as it would in a contiguous tensor. A call where it does not is refused.
 */
import { arith, type Location, Refusal, type Value } from "@core/ir";
import { type Argument, formatShape, Tensor } from "@core/runtime";
import { backwardSlice } from "@dialect/gpu-layout";
import { Atomic, Gather, type ProgramOp, Require, Scatter, Stride } from "@dialect/gpu-layout/block";

/** One access through pointers. Parameters are known by their positions. */
export interface PointerAccess {
  readonly tensor: number;
  readonly location: Location | undefined;
  /** The axes whose strides the offsets use, or a requirement speaks of. */
  readonly stated: readonly number[];
  /** What may stand for another axis's stride: a scalar by which the offsets are multiplied, or another tensor's stride. */
  readonly standIns: readonly { readonly parameter: number; readonly axis?: number }[];
}

/** The value before any broadcast or conversion. */
const originOf = (value: Value): Value =>
  value.producer?.operands.length === 1 ? originOf(value.producer.operands[0]) : value;

export function pointerAccesses(program: ProgramOp): PointerAccess[] {
  const stridesIn = (values: Iterable<Value>): { parameter: number; axis: number }[] =>
    [...values]
      .flatMap((value) => value.definedBy(Stride) ?? [])
      .map(({ tensor, axis }) => ({ parameter: tensor.position, axis }));
  const conditions = program.findAll(Require).map(({ condition }) => condition);
  const required = stridesIn(backwardSlice(conditions, program));
  const accesses = program.nested.filter((op) => op.is(Gather) || op.is(Scatter) || op.is(Atomic));
  return accesses.flatMap(({ flat, base, indices, location }) => {
    const inputs = flat ? [...backwardSlice(indices, program)] : [];
    // The first element is where it is under any strides.
    if (
      inputs.every((value) => value.producer?.operands.length || Number(value.definedBy(arith.Constant)?.value) === 0)
    )
      return [];
    const strides = stridesIn(inputs);
    const scalars = inputs
      .flatMap((value) => value.definedBy(arith.Mul)?.operands.map(originOf) ?? [])
      .filter(({ owner, position }) => owner === program.body && program.parameters[position]?.kind === "scalar");
    const isOwn = ({ parameter }: { parameter: number }): boolean => parameter === base.position;
    return {
      tensor: base.position,
      location,
      stated: [...strides, ...required].filter(isOwn).map(({ axis }) => axis),
      standIns: [
        ...strides.filter((stride) => !isOwn(stride)),
        ...scalars.map(({ position }) => ({ parameter: position })),
      ],
    };
  });
}

export function checkImpliedStrides(
  { parameters }: ProgramOp,
  accesses: readonly PointerAccess[],
  args: readonly Argument[],
): void {
  for (const { tensor, location, stated, standIns } of accesses) {
    const { shape, strides, isContiguous } = args[tensor] as Tensor;
    if (isContiguous) continue;
    const others = standIns.map(({ parameter, axis = 0 }) => {
      const given = args[parameter];
      return given instanceof Tensor ? given.strides[axis] : Number(given);
    });
    let implied = 1;
    for (const axis of [...shape.keys()].filter((each) => shape[each] > 1).reverse()) {
      if (strides[axis] !== implied && !stated.includes(axis) && !others.includes(strides[axis])) {
        const { name } = parameters[tensor];
        const reason = `${name} has the strides ${formatShape(strides)}, and these pointers leave out that of axis ${axis}`;
        const notes = [
          `pass the contiguous copy that ${name}.to(${name}.device) makes, or multiply by ${name}.stride(${axis}) in the kernel`,
          `if the kernel is written for this stride, say so: B.require(${name}.stride(${axis}).eq(…))`,
        ];
        throw new Refusal(reason, { location, notes });
      }
      implied = strides[axis] * shape[axis];
    }
  }
}
