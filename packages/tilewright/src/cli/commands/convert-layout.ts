import { dtypes, isDTypeName, Refusal } from "@core/ir";
import {
  binaryPart,
  cutAlike,
  cutsAlong,
  describeRoute,
  type Layout,
  partShape,
  routeBetween,
  statedSplit,
  type Traffic,
  whyUnfit,
} from "@dialect/gpu-layout";
import { targetNamed } from "../../backends.ts";
import { readLayout } from "../../layouts/read.ts";

export interface ConvertFlags {
  readonly shape?: readonly number[];
  readonly element: string;
  readonly target?: string;
}

export function convertLayout(fromText: string, toText: string, flags: ConvertFlags): void {
  const { element } = flags;
  if (!isDTypeName(element) || element === "index")
    throw new Refusal(`${JSON.stringify(element)} is no type of element`, { notes: ["try f16, f32 or i8"] });
  const target = flags.target === undefined ? undefined : targetNamed(flags.target);
  // Triton gives a small tile spare registers, which hold nothing new.
  const from = readLayout(fromText, flags.shape).withoutRegisterCopies();
  const to = readLayout(toText, from.shape).withoutRegisterCopies();
  checkPair(from, to, target?.waveSize ?? binaryPart(from.size("lane")));
  const exchange = describeExchange(from, to);
  if (exchange) {
    console.log(exchange);
    return;
  }
  const route = routeBetween(from, to, dtypes[element], target?.matrixMoves ?? [], target?.banks);
  console.log(describeRoute(route));
  if (route.kind !== "shared") return;
  console.log(`buffer: ${route.buffer.text}`);
  console.log(`store:  ${describeTraffic(route.store)}`);
  console.log(`load:   ${describeTraffic(route.load)}`);
}

function checkPair(from: Layout, to: Layout, waveSize: number): void {
  for (const [name, layout] of Object.entries({ first: from, second: to })) {
    const fault = whyUnfit(layout.withDigits("block", []), { waveSize, warps: from.size("warp") });
    if (fault) throw new Refusal(`the ${name} layout ${fault}`);
  }
}

/** Undefined if each block of the cluster keeps its part. */
function describeExchange(from: Layout, to: Layout): string | undefined {
  if (JSON.stringify(from.digits("block")) === JSON.stringify(to.digits("block"))) return undefined;
  const blocks = Math.max(from.size("block"), to.size("block"));
  const [before, after] = [from, to].map((layout) => statedSplit(layout, blocks));
  const recut = [...from.shape.keys()].filter((axis) => !cutAlike(before, after, axis));
  if (recut.length === 0) return undefined;
  const memory = recut.some((axis) => cutsAlong(before, axis).length > 0) ? "distributed" : "each block's own";
  const [stored, loaded] = [before, after].map((split) => partShape(split).join("×"));
  return `through ${memory} shared memory: each of ${blocks} blocks stores ${stored} elements, and loads ${loaded}`;
}

function describeTraffic({ by, bytes, passes, conflicts }: Traffic): string {
  const unit = by === "matrices" ? `matrices with rows of ${bytes} bytes` : `vectors of ${bytes} bytes`;
  return `${unit}; passes over the banks, for each warp: ${passes}, of which conflicts: ${conflicts}`;
}
