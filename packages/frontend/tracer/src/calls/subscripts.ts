import { callerLocation, isDTypeName, onBehalfOf, refuse } from "@core/ir";
import { type AnyFunction, CallSite } from "./call-site.ts";

/** What JavaScript makes of the `i` in `x[i]`: digits, or the text of a traced value, which starts with its type. */
const isSubscript = (key: string | symbol): boolean =>
  typeof key === "string" && (/^-?\d/.test(key) || isDTypeName(key.split(/[[,]/)[0]));

/**
 * `x[i]` would read undefined, and `y[i] = …` would set a property that nothing reads. So a proxy stands at the far end of
 * the class's prototypes, which only a key that the object lacks ever reaches.
 */
export function refuseSubscripts(prototype: object, what: string, advice: string): void {
  const refuseFrom = (trap: AnyFunction): never =>
    onBehalfOf(callerLocation() ?? new CallSite(trap), () => refuse(`JavaScript's [] does not index ${what}`, advice));
  const get = (target: object, key: string | symbol, receiver: unknown): unknown =>
    isSubscript(key) ? refuseFrom(get) : Reflect.get(target, key, receiver);
  const set = (target: object, key: string | symbol, value: unknown, receiver: unknown): boolean =>
    isSubscript(key) ? refuseFrom(set) : Reflect.set(target, key, value, receiver);
  Object.setPrototypeOf(prototype, new Proxy(Object.create(Object.getPrototypeOf(prototype)), { get, set }));
}
