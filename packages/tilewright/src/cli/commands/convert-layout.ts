import { dtypes, isDTypeName, Refusal } from "@core/ir";
import { binaryPart, describeRoute, type Layout, routeBetween, type Traffic, whyUnfit } from "@dialect/gpu-layout";
import { backendFor } from "../../backends.ts";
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
  const target = flags.target === undefined ? undefined : backendFor(flags.target).target(flags.target);
  // Triton gives a small tile spare registers, which hold nothing new.
  const from = readLayout(fromText, flags.shape).withoutRegisterCopies();
  const to = readLayout(toText, from.shape).withoutRegisterCopies();
  checkPair(from, to, target?.waveSize ?? binaryPart(from.size("lane")));
  const route = routeBetween(from, to, dtypes[element], target?.matrixMoves ?? []);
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
  if (JSON.stringify(from.digits("block")) !== JSON.stringify(to.digits("block")))
    throw new Refusal("the layouts give the blocks of a cluster different parts, and no route leads between blocks");
}

function describeTraffic({ by, bytes, passes, conflicts }: Traffic): string {
  const unit = by === "matrices" ? `matrices with rows of ${bytes} bytes` : `vectors of ${bytes} bytes`;
  return `${unit}; passes over the banks, for each warp: ${passes}, of which conflicts: ${conflicts}`;
}
