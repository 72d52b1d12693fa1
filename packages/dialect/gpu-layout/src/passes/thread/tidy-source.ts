/** For whoever reads the source: addresses in shared memory get their names, and a chain of casts is one. No instruction changes. */
import {
  applyPatterns,
  arith,
  arithmetic,
  Builder,
  elementOf,
  eliminateDeadCode,
  i32,
  isInteger,
  isNarrow,
  type Operation,
  type Pass,
  pattern,
  safeIntegerOf,
  Value,
} from "@core/ir";
import { Program, type ProgramOp } from "../../ir/block/program.ts";
import { launchesOf } from "../../ir/kernels.ts";
import { type SharedSymbol, sharedSymbols, symbolic } from "../../ir/thread/symbols.ts";

/** (int)(long long)x → (int)x. The inner cast keeps all the bits that the outer one does. */
const castOfCast = pattern(arith.Cast, (outer, rewrite) => {
  const inner = outer.source.definedBy(arith.Cast);
  if (!inner || outer.result.type.kind !== "scalar" || inner.region === outer.enclosing(Program)?.body) return;
  const types = [elementOf(inner.source.type), inner.to, outer.to];
  if (types.every((type) => isInteger(type) && !isNarrow(type)) && inner.to.bits >= outer.to.bits)
    rewrite.replace(outer, arithmetic(rewrite).cast(inner.source, outer.to));
});

function nameAddresses(launch: Operation, symbols: readonly SharedSymbol[]): void {
  const top = Builder.atStart(launch.regions[0]);
  const made = new Map<number, Value>();

  /** Bytes that several buffers take in turn have no one name. */
  function name(user: Operation, position: number): void {
    const address = safeIntegerOf(user.operands[position]);
    if (address === undefined) return;
    const [symbol, other] = symbols.filter(({ offset, bytes }) => address >= offset && address < offset + bytes);
    if (!symbol || other) return;
    if (!made.has(address)) {
      const constant = symbolic.set(top.create(arith.Constant, { value: address }, [i32]), true);
      made.set(
        address,
        constant.result.named(
          address === symbol.offset ? symbol.name : `${symbol.name}_plus_${address - symbol.offset}`,
        ),
      );
    }
    user.setOperand(position, made.get(address) as Value);
  }

  for (const op of launch.nested) {
    for (const field of ["address", "barrier"]) {
      const address: unknown = Reflect.get(op, field);
      if (!(address instanceof Value)) continue;
      // A constant that is another operand too might be no address there.
      if (op.operands.filter((operand) => operand === address).length === 1) name(op, op.operands.indexOf(address));
      // What a rule has named is a slot or a barrier: a multiple of its size past the first.
      const sum = address.name ? address.definedBy(arith.Add) : undefined;
      if (sum?.isInside(launch) && symbols.some(({ offset }) => offset === safeIntegerOf(sum.right))) name(sum, 1);
    }
  }
}

export const tidySource: Pass<unknown, ProgramOp> = {
  name: "tidy-source",
  run(program) {
    for (const launch of launchesOf(program)) {
      applyPatterns(launch, [castOfCast]);
      nameAddresses(launch, sharedSymbols.of(launch) ?? []);
    }
    eliminateDeadCode(program);
  },
};
