/** Blueprints and builds as plain data, which a thread can be sent and a file can hold. */
import { type DTypeName, dtypes } from "@core/ir";
import type { Blueprint } from "../plan/blueprint.ts";
import { SizeScope, type Source } from "../sizes/scope.ts";
import { type Factor, floorDiv, type Size, Symbolic, sumOf, times } from "../sizes/size.ts";

/** A sum of products. Each has its coefficient, and then its factors: a symbol's number, or a dividend and its divisor. */
export type PlainSum = readonly (readonly [number, ...(number | readonly [PlainSum, number])[]])[];

function sumFor({ monomials, scope }: Symbolic): PlainSum {
  const plain = (factor: Factor): number | readonly [PlainSum, number] =>
    factor.kind === "symbol" ? scope.numberOf(factor) : [sumFor(factor.of), factor.by];
  return monomials.map(({ coefficient, factors }) => [coefficient, ...factors.map(plain)]);
}

const sizeFor = (sum: PlainSum, symbols: readonly Size[]): Size =>
  sumOf(
    sum.map(([coefficient, ...factors]) =>
      factors.reduce<Size>(
        (product, factor) =>
          times(
            product,
            typeof factor === "number" ? symbols[factor] : floorDiv(sizeFor(factor[0], symbols), factor[1]),
          ),
        coefficient,
      ),
    ),
  );

const allTypes: ReadonlySet<unknown> = new Set(Object.values(dtypes));

const mapped = (record: object, change: (value: unknown) => unknown): object =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));

/** Sizes, element types and maps become objects with one key. Bytes stay bytes. */
export function plainOf(thing: unknown): unknown {
  if (typeof thing !== "object" || thing === null || thing instanceof Uint8Array) return thing;
  if (Array.isArray(thing)) return thing.map(plainOf);
  if (thing instanceof Symbolic) return { $size: sumFor(thing) };
  if (thing instanceof Map) return { $map: plainOf([...thing]) };
  return allTypes.has(thing) ? { $type: Reflect.get(thing, "name") } : mapped(thing, plainOf);
}

/** `symbols` are those of the scope that its sizes belong to. */
export function revived<Thing>(plain: unknown, symbols: readonly Size[] = []): Thing {
  const revive = (thing: unknown): unknown => {
    if (typeof thing !== "object" || thing === null || thing instanceof Uint8Array) return thing;
    if (Array.isArray(thing)) return thing.map(revive);
    if ("$size" in thing) return sizeFor(thing.$size as PlainSum, symbols);
    if ("$map" in thing) return new Map(revive(thing.$map) as [unknown, unknown][]);
    return "$type" in thing ? dtypes[thing.$type as DTypeName] : mapped(thing, revive);
  };
  return revive(plain) as Thing;
}

/** What follows a blueprint is left to the caller. */
export function plainBlueprint({ scope, sequel: _, ...rest }: Blueprint): unknown {
  return plainOf({ ...rest, scope: { sources: scope.sources, shapes: scope.shapes, guards: scope.guards } });
}

export function revivedBlueprint(plain: unknown): Blueprint {
  const { scope: stated, ...rest } = plain as { scope: { sources: readonly Source[] } };
  const scope = SizeScope.restored(stated.sources, (symbols) => revived(stated, symbols));
  return { ...revived<Omit<Blueprint, "scope">>(rest, scope.symbols), scope };
}
