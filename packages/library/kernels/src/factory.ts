import { bf16, f16 } from "@core/ir";
import { checkOptions, entryPoint, type Option, option, optionsOf } from "@frontend/tracer";

const dtype = option.oneOf([f16, bf16], "f16 or bf16");

/** What each option may be, but for `dtype`, which every factory has. */
export type Fields<Options> = Readonly<Record<Exclude<keyof Options, "dtype">, Option>>;

export const tileFields: Readonly<Record<"bm" | "bn" | "warps" | "stages", Option>> = {
  bm: option.count,
  bn: option.count,
  warps: option.count,
  stages: option.count,
};
export const clusterField: Option = option.oneOf([1, 2, 4]);

/** `make`, behind a check of its options at the user's line. One that is undefined counts as left out. */
export function factory<Make extends (options?: never) => unknown>(
  name: string,
  fields: Fields<NonNullable<Parameters<Make>[0]>>,
  make: Make,
): Make {
  const schema = optionsOf({ dtype, ...fields });
  return entryPoint((given: unknown = {}) => {
    const stated = Object.entries(checkOptions(schema, given, name)).filter(([, value]) => value !== undefined);
    return make(Object.fromEntries(stated) as never);
  }, name) as Make;
}
