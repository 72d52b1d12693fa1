/** Gathers, scatters and atomics: an instruction for each register, or for each run of neighbours that was proved. */
import { arithmetic, type Builder, buildIf, type OpOf, type Value } from "@core/ir";
import { Gather } from "../../../ir/block/memory.ts";
import { Atomic, type AtomicOp, Scatter } from "../../../ir/block/scatter.ts";
import { layoutOf, memoryType, TensorType } from "../../../ir/block/types.ts";
import { GatherAsync } from "../../../ir/schedule/ops.ts";
import * as thread from "../../../ir/thread/ops.ts";
import { vectorAlongLast } from "../../../layout/shared.ts";
import { registerCoordinates, registersByRun } from "../../../layout/slicing.ts";
import { type Context, concatenate, pick, pickRun, pickScalar, type Rule, rule } from "./context.ts";
import { isFirstCopy } from "./digits.ts";
import { tensorOffset } from "./global-memory.ts";
import { assemble, placeOf, type Run, recast, runsOf, runType, storedAs } from "./places.ts";
import { addressesFrom, bufferOf, coordinateTerms, sharedAddresses } from "./shared-addresses.ts";
import { sharedAccessor } from "./shared-memory.ts";

type IndexedOp = OpOf<typeof Gather> | OpOf<typeof Scatter> | OpOf<typeof GatherAsync> | AtomicOp;

interface Access extends Run {
  /** An offset into a tensor, or an address in shared memory. */
  readonly offset: Value;
  readonly mask: Value;
}

function accessesOf(op: IndexedOp, builder: Builder, context: Context): Access[] {
  const { base, mask, indices, flat } = op;
  const { all, cast } = arithmetic(builder);
  const layout = layoutOf(mask);
  const { axis, run, repeats } = op.runs ?? { axis: 0, run: 1 };
  const isWriter = op.is(Gather) || op.is(GatherAsync) ? undefined : isFirstCopy(builder, context, layout);

  function locate(coordinates: readonly Value[]): Value {
    if (flat) return cast(coordinates[0], context.offsetType(base));
    if (base.type instanceof TensorType) return tensorOffset(builder, context, base, coordinates);
    const buffer = bufferOf(context, base);
    return addressesFrom(builder, buffer, coordinateTerms(builder, buffer, coordinates))(0);
  }

  const runs = repeats
    ? registersByRun(layout, axis, run).map((registers) => ({
        step: registerCoordinates(layout)[registers[0]],
        registers,
      }))
    : runsOf(
        layout,
        axis,
        Math.min(run, layout.run(axis), base.type instanceof TensorType ? run : vectorAlongLast(layoutOf(base))),
      );
  return runs.map((each) => {
    const [isInside, ...coordinates] = [mask, ...indices].map((tile) =>
      pickScalar(builder, context.get(tile), each.registers[0]),
    );
    return { ...each, offset: locate(coordinates), mask: all([isInside, isWriter]) };
  });
}

export const indexedRules: readonly Rule[] = [
  rule(Gather, (op, builder, context) => {
    const { base, fill } = op;
    const { element } = memoryType(base);
    const accesses = accessesOf(op, builder, context);
    const loaded = accesses.map(({ offset, mask, step, registers }) => {
      if (!(base.type instanceof TensorType))
        return builder.value(thread.LoadShared, { address: offset, mask, fill }, runType(element, { step, registers }));
      const own = op.runs?.repeats ? [0] : registers;
      const value = builder.value(
        thread.LoadGlobal,
        { tensor: base, offset, mask, fill },
        runType(element, { step, registers: own }),
      );
      return pick(
        builder,
        [value],
        registers.map((_, at) => at % own.length),
      );
    });
    return assemble(builder, element, accesses, loaded);
  }),

  rule(GatherAsync, (op, builder, context) => {
    const [layout, target, accesses] = [
      layoutOf(op.mask),
      placeOf(context, op.target),
      accessesOf(op, builder, context),
    ];
    const to = sharedAddresses(builder, context, bufferOf(context, target.window.base), target, layout);
    const { length } = accesses[0].registers;
    const { threadCopies } = context.target;
    if (!threadCopies || to.axis !== op.runs?.axis || to.length < length) {
      // There is no such copy, or the buffer's rows run another way than the tensor's.
      const loaded = accesses.map(({ offset, mask, ...run }) =>
        builder.value(thread.LoadGlobal, { tensor: op.base, offset, mask }, runType(target.element, run)),
      );
      return sharedAccessor(builder, context, target, layout).store(
        assemble(builder, target.element, accesses, loaded),
      );
    }
    const addresses = accesses.map(({ step }) => to.address(step));
    buildIf(builder, arithmetic(builder).all([isFirstCopy(builder, context, layout)]), (inner) => {
      for (const [at, { offset, mask }] of accesses.entries())
        threadCopies.copy(inner, addresses[at], op.base, offset, mask, (length * target.element.bits) / 8);
    });
  }),

  rule(Scatter, (op, builder, context) => {
    const stored = recast(builder, context.get(op.value), storedAs(memoryType(op.base).element));
    for (const { offset, mask, registers } of accessesOf(op, builder, context)) {
      const value = pick(builder, [stored], registers);
      if (op.base.type instanceof TensorType)
        builder.create(thread.StoreGlobal, { tensor: op.base, offset, mask, value });
      else builder.create(thread.StoreShared, { address: offset, mask, value });
    }
  }),

  rule(Atomic, (op, builder, context) => {
    const { base, kind, order, scope } = op;
    const tensor = base.type instanceof TensorType ? base : undefined;
    const found = accessesOf(op, builder, context).map(({ offset, mask, registers }) => {
      const value = pickRun(builder, context.get(op.value), registers);
      const expected = op.expected && pickRun(builder, context.get(op.expected), registers);
      return builder.value(thread.Atomic, { tensor, offset, mask, value, expected, kind, order, scope });
    });
    return concatenate(builder, found);
  }),
];
