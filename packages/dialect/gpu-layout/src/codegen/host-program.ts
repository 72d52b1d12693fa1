/** The host's side of a lowered program, as a file holds it: block text, which is parsed again, and so can hold no JavaScript. */
import { print, type Value } from "@core/ir";
import type { KernelPlan, LaunchPlan } from "@core/runtime";
import { parseProgram } from "../ir/block/index.ts";
import type { ProgramOp } from "../ir/block/program.ts";
import { launchesOf } from "../ir/kernels.ts";
import { Descriptor } from "../ir/thread/ops.ts";
import { parametersOf, runnablePlan, writeHost } from "./launch-plan.ts";

export interface HostProgram {
  readonly host: string;
  /** These count its arguments, and then its results. */
  readonly launches: readonly { readonly blocks: number; readonly values: readonly number[] }[];
}

const valuesOf = ({ body }: ProgramOp): Value[] => [...body.arguments, ...body.operations.flatMap((op) => op.results)];

/** It takes the launches out of the program. */
export function hostProgramOf(lowered: ProgramOp): HostProgram {
  const launches = launchesOf(lowered).map((launch) => {
    const values = parametersOf(launch).map((value) => value.definedBy(Descriptor)?.tensor ?? value);
    const { blocks } = launch;
    launch.erase();
    return { blocks, values };
  });
  for (const descriptor of lowered.findAll(Descriptor)) descriptor.erase();
  const all = valuesOf(lowered);
  return {
    host: print(lowered),
    launches: launches.map(({ blocks, values }) => ({
      blocks: all.indexOf(blocks),
      values: values.map((value) => all.indexOf(value)),
    })),
  };
}

export function planOfHost({ host, launches }: HostProgram, kernels: readonly KernelPlan[]): LaunchPlan {
  const program = parseProgram(host);
  const all = valuesOf(program);
  const named = launches.map(({ blocks, values }) => ({ blocks: all[blocks], values: values.map((at) => all[at]) }));
  return runnablePlan({ ...writeHost(program, named), kernels });
}
