/** Atomics in C++. CUDA and HIP name the native ones alike; the rest loop over the vendor's `compare_and_swap`. */
import { type DType, elementOf, isFloat } from "@core/ir";
import { type AtomicKind, acquires, releases } from "../ir/block/scatter.ts";
import { Atomic, lengthOf, StoreRelaxed } from "../ir/thread/ops.ts";
import { type Spelling, spelling } from "./spelling.ts";
import { cppType, filled, scalarType } from "./writer.ts";

const natives: Readonly<Record<AtomicKind, string>> = {
  add: "atomicAdd",
  min: "atomicMin",
  max: "atomicMax",
  and: "atomicAnd",
  or: "atomicOr",
  xor: "atomicXor",
  exchange: "atomicExch",
  compare_exchange: "compare_and_swap",
};

export const atomicFunctions: readonly string[] = Object.values(natives);

const floatUpdates: Partial<Record<AtomicKind, string>> = {
  add: "a + b",
  min: "minimum(a, b)",
  max: "maximum(a, b)",
  exchange: "b",
};

/** The body of a function of `at` and `value` that gives the old element. A 16-bit float is its bits. */
function bodyFor(kind: AtomicKind, dtype: DType): string {
  const type = scalarType(dtype);
  if (!isFloat(dtype)) {
    // Only the extremes care for the sign, and the others lack signed forms of 64 bits.
    const raw = kind === "min" || kind === "max" ? type : `Unsigned<${type}>`;
    return `return ${natives[kind]}((${raw}*)at, ${kind === "compare_exchange" ? `(${raw})expected, ` : ""}(${raw})value);`;
  }
  if (kind === "add" && dtype.bits >= 32) return "return atomicAdd(at, value);";
  const isHalf = dtype.bits === 16;
  const bits = isHalf ? type : `Unsigned<${type}>`;
  const [a, b] = isHalf
    ? ["held", "value"].map((name) => `${type}_to_float(${name})`)
    : [`bits_as<${type}>(held)`, "value"];
  return `for (${bits} held = *(volatile ${bits}*)at;;) {
    const auto a = ${a}, b = ${b};
    (void)a;
    const ${bits} seen = compare_and_swap((${bits}*)at, held, ${isHalf ? `(${type})${type}_pair(${floatUpdates[kind]}, 0)` : `bits_as<${bits}>(${floatUpdates[kind]})`});
    if (seen == held) return bits_as<${type}>(seen);
    held = seen;
  }`;
}

export const atomicSpelling: Spelling = spelling(Atomic, (op, writer, define) => {
  const { tensor, offset, mask, value, expected, kind, order, scope, result } = op;
  const dtype = elementOf(value.type);
  const at = tensor
    ? `${writer.of(tensor)} + ${writer.operand(offset)}`
    : `(${scalarType(dtype)}*)(shared_memory + ${writer.operand(offset)})`;
  if (lengthOf(value.type) > 1) {
    // A target that has such sums defines this.
    writer.line(`atomic_sum_${dtype.name}(${at}, ${writer.of(value)}, ${writer.of(mask)});`);
    return;
  }
  const [type, name] = [scalarType(dtype), `atomic_${kind}_${dtype.name}`];
  define(
    name,
    `INLINE ${type} ${name}(${type}* at, ${expected ? `${type} expected, ` : ""}${type} value) {\n  ${bodyFor(kind, dtype)}\n}`,
  );
  const operands = [expected, value].flatMap((operand) => (operand ? [writer.element(operand, 0)] : []));
  const call = `${name}(${at}, ${operands.join(", ")})`;
  const fence = `__threadfence${scope === "block" ? "_block" : ""}();`;
  const old = result.users.size > 0 ? writer.variable(result, filled(0, result.type)) : undefined;
  writer.block(`if (${writer.of(mask)})`, () => {
    if (releases(order)) writer.line(fence);
    writer.line(old ? `${old} = ${dtype.bits === 16 ? `${cppType(result.type)}::of(${call})` : call};` : `${call};`);
    if (acquires(order)) writer.line(fence);
  });
});

/** Both vendors give a volatile store the meaning of a relaxed one at the system's scope (PTX ISA, `st.volatile`). */
export const relaxedStoreSpelling: Spelling = spelling(StoreRelaxed, ({ tensor, offset, value }, writer) =>
  writer.line(
    `*(volatile ${cppType(value.type)}*)(${writer.of(tensor)} + ${writer.operand(offset)}) = ${writer.of(value)};`,
  ),
);
