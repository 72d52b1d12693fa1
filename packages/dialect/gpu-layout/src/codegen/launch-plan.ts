/** The host's side of a lowered program: which kernels it has, and how a call's arguments become their launches. */
import type { Location } from "@core/ir";
import {
  arith,
  inexactIndex,
  javascriptFor,
  javascriptForInexact,
  javascriptLiteral,
  type Operation,
  Refusal,
  scalarRuntime,
  type Value,
} from "@core/ir";
import type { KernelParameter, LaunchPlan } from "@core/runtime";
import { type ProgramOp, Require, Stride } from "../ir/block/program.ts";
import { launchesOf } from "../ir/kernels.ts";
import { Descriptor, type LaunchOp } from "../ir/thread/ops.ts";

/** The values from outside that a kernel uses, in the order of its parameters. */
export function parametersOf(launch: LaunchOp): Value[] {
  const used = new Set(launch.nested.flatMap((op) => op.operands));
  const outside = [...launch.region.arguments, ...launch.region.operations.flatMap((op) => op.results)];
  return outside.filter((value) => used.has(value));
}

function describeParameter(value: Value): KernelParameter {
  const descriptor = value.definedBy(Descriptor);
  if (descriptor) {
    const { axes, box, swizzleBytes, im2col } = descriptor;
    return { kind: "descriptor", axes, box, swizzleBytes, ...(im2col && { im2col }) };
  }
  return value.type.kind === "scalar" ? { kind: "scalar", dtype: value.type } : { kind: "pointer" };
}

/** A launch plan as plain data, which can be kept. */
export interface WrittenPlan extends Omit<LaunchPlan, "run"> {
  /** JavaScript that reads `args`, and calls `refuse` with a requirement's number or `launch` with a kernel's. */
  readonly statements: readonly string[];
  readonly requirements: readonly { readonly message: string; readonly location?: Location }[];
}

/** One launch, by values of the host. */
interface Call {
  readonly blocks: Value;
  readonly values: readonly Value[];
}

export function writeHost(
  program: ProgramOp,
  calls: readonly Call[],
): Pick<WrittenPlan, "statements" | "requirements"> {
  const name = (value: Value): string => `v${value.id}`;
  const { operations } = program.body;
  const stated = operations
    .filter((op) => op.is(Require))
    .map(({ condition, message, location }) => ({ isBroken: `!${name(condition)}`, message, location }));
  const exactness = operations.flatMap((op) => {
    const isBroken = op.definition.elementwise && javascriptForInexact(op, name(op.result), op.operands.map(name));
    return isBroken ? { isBroken, message: inexactIndex, location: op.location } : [];
  });
  const requirements = [...stated, ...exactness];

  function expression(op: Operation): string {
    if (op.is(arith.Constant)) return javascriptLiteral(op.value);
    if (op.is(Stride)) return `${name(op.tensor)}.strides[${op.axis}]`;
    return op.is(Descriptor) ? name(op.tensor) : javascriptFor(op, op.operands.map(name));
  }

  const statements = [
    ...program.body.arguments.map((argument, at) => `const ${name(argument)} = args[${at}];`),
    ...operations.filter((op) => op.results.length > 0).map((op) => `const ${name(op.result)} = ${expression(op)};`),
    ...requirements.map(({ isBroken }, at) => `if (${isBroken}) refuse(${at});`),
    "onAccepted?.();",
    ...calls.map(
      ({ blocks, values }, at) => `if (${name(blocks)} > 0) launch(${at}, ${name(blocks)}, [${values.map(name)}]);`,
    ),
  ];
  return { statements, requirements: requirements.map(({ message, location }) => ({ message, location })) };
}

export function writePlan(program: ProgramOp, waveSize: number): WrittenPlan {
  const launches = launchesOf(program);
  return {
    ...writeHost(
      program,
      launches.map((launch) => ({ blocks: launch.blocks, values: parametersOf(launch) })),
    ),
    journal: program.messages && { position: program.parameters.length - 1, messages: program.messages },
    kernels: launches.map((launch) => ({
      name: launch.symbol,
      threads: launch.warps * waveSize,
      sharedBytes: launch.sharedBytes ?? 0,
      clusterSize: launch.cluster,
      persistent: launch.persistent,
      early: launch.early,
      registerLimit: launch.registers,
      notes: launch.notes,
      parameters: parametersOf(launch).map(describeParameter),
    })),
  };
}

export function runnablePlan(written: WrittenPlan): LaunchPlan & WrittenPlan {
  const { statements, requirements } = written;
  const refuse = (at: number): never => {
    throw new Refusal(requirements[at].message, { location: requirements[at].location });
  };
  const make = new Function("$", "refuse", `return (args, launch, onAccepted) => {\n${statements.join("\n")}\n};`);
  return { ...written, run: make(scalarRuntime, refuse) };
}

export const planLaunches = (program: ProgramOp, waveSize: number): LaunchPlan =>
  runnablePlan(writePlan(program, waveSize));
