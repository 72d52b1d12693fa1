/** From one fused group to a block program. */

import {
  eliminateCommonSubexpressions,
  eliminateDeadCode,
  f32,
  type Operation,
  print,
  type Value,
  verify,
} from "@core/ir";
import type { TargetInfo, Variant } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import type { KernelLibrary } from "@frontend/tracer";
import {
  Call,
  Check,
  Cumsum,
  isProduct,
  Kernel,
  type KernelOp,
  Recur,
  type RecurOp,
  Reduce,
  Scatter,
} from "../dialect/ops.ts";
import { type ArrayType, arrayType } from "../dialect/types.ts";
import { isGemv } from "../fusion/memory-views.ts";
import type { Size } from "../sizes/size.ts";
import { callLowering } from "./calls.ts";
import { factsWithStrides } from "./facts.ts";
import { gemv, storedProductsIn, weightsOf } from "./gemv.ts";
import { checkArguments, checksIn, flatArgument, type KernelArgument, roleOf } from "./kernel-argument.ts";
import { KernelSizes } from "./kernel-sizes.ts";
import { packedGemv, packedWeightsIn, wordsOf } from "./packed-gemv.ts";
import { lowerProducts } from "./products.ts";
import { recurrence, workspaceOf } from "./recurrence.ts";
import { residenceOf } from "./residence.ts";
import { residentRecurrence } from "./resident-recurrence.ts";
import { byRows, reducesInTurn } from "./rows.ts";
import { cumsum, pointwise, type Site, scatter } from "./schedules.ts";

export interface LoweredKernel {
  readonly program: block.ProgramOp;
  readonly args: readonly KernelArgument[];
  /** What the program takes after its tensors. */
  readonly sizes: readonly Size[];
  /** What only this program needs: split-K's partial sums, or a recurrence's totals. Its slots follow those of what the kernel writes. */
  readonly scratch: readonly ArrayType[];
  readonly variant: Variant;
}

function hasGemvs({ body }: KernelOp): boolean {
  const products = body.operations.filter(isProduct);
  return products.length > 0 && products.every(isGemv);
}

/** The last product of a kernel whose loops the library writes. */
export const libraryProductIn = (kernel: KernelOp): Operation | undefined =>
  hasGemvs(kernel) ? undefined : kernel.body.operations.findLast(isProduct);

function anyRecurrence(site: Site, op: RecurOp): void {
  const residence = residenceOf(op, site.target);
  if (residence) residentRecurrence(site, op, residence);
  else recurrence(site, op);
}

/** The name of a kernel's schedule, and what writes it. */
export function scheduleOf(kernel: KernelOp): readonly [name: string, write: (site: Site) => void] {
  const last = kernel.body.terminator.operands[0].producer;
  if (hasGemvs(kernel))
    return ["gemv", (site) => (packedWeightsIn(kernel, site.target) ? packedGemv : gemv)(site, kernel)];
  if (last?.is(Recur)) return ["recurrence", (site) => anyRecurrence(site, last)];
  if (last?.is(Cumsum)) return ["cumsum", (site) => cumsum(site, last)];
  if (last?.is(Scatter)) return ["scatter", (site) => scatter(site, kernel, last)];
  if (kernel.findAll(Reduce).length > 0 && !reducesInTurn(kernel)) return ["rows", (site) => byRows(site, kernel)];
  return ["pointwise", (site) => pointwise(site, kernel)];
}

function lowerPlainly(kernel: KernelOp, target: TargetInfo): Omit<LoweredKernel, "variant"> {
  const count = kernel.buffers.length;
  const flat = [...kernel.buffers, ...kernel.results].map((value, slot) => flatArgument(slot, arrayType(value)));
  const scratch = kernel
    .findAll(Recur)
    .filter((op) => !residenceOf(op, target))
    .map(workspaceOf);
  const words = checkArguments(kernel, scratch.length);
  const matrices = packedWeightsIn(kernel, target)?.map(wordsOf) ?? storedProductsIn(kernel).map(weightsOf);
  const own = scratch.map((type) => flatArgument(flat.length, type));
  const args = [...flat, ...words, ...matrices, ...own];
  const sizes = new KernelSizes();
  const parameters = args.map((argument, at) => {
    const [{ dtype }, shape] = [argument, argument.shape.map(sizes.declare)];
    const role = own.includes(argument) ? "scratch" : roleOf(kernel, argument);
    return { kind: "tensor", name: `${role}${at}`, dtype, shape, role, zeroed: false } as const;
  });
  const [name, write] = scheduleOf(kernel);
  const program = block.createProgram({ name, parameters, sizes: sizes.names });
  const tensors = program.body.arguments.slice(0, args.length);
  sizes.attach(program);
  write({
    program,
    target,
    sizes,
    tensors: new Map([
      ...kernel.body.arguments.map((buffer, at) => [buffer, tensors[at]] as const),
      ...checksIn(kernel).map((check, at) => [check, tensors[flat.length + at]] as const),
    ]),
    outputs: tensors.slice(count, flat.length),
    weights: tensors.slice(flat.length + words.length, args.length - own.length),
    scratch: tensors[args.length - own.length],
  });
  sizes.finish();
  eliminateCommonSubexpressions(program);
  eliminateDeadCode(program);
  verify(program);
  return { program, args, sizes: sizes.taken, scratch };
}

/** What a user's kernel or a scatter expects to find in a result: a buffer's elements, or else zeros. */
interface Preload {
  readonly result: Value;
  readonly from?: Value;
}

/** What a plan knows of a kernel without writing its program, which equal kernels share. */
export interface Lowering {
  /** Equal for kernels that do the same. */
  readonly text: string;
  /** The same, of what it computes: its checks are left out. */
  readonly work: string;
  /** Whether it is a user's kernel that holds an assertion. */
  readonly asserts: boolean;
  /** The kernel's results, and then any scratch of a user's kernel. */
  readonly written: readonly Value[];
  readonly preloads: readonly Preload[];
  write(library: KernelLibrary): Omit<LoweredKernel, "variant">;
}

function anonymousTexts({ body }: KernelOp): Pick<Lowering, "text" | "work"> {
  const anonymous = Kernel.create({ buffers: [] }, []);
  const mapping = new Map(body.arguments.map((argument) => [argument, anonymous.body.addArgument(argument.type)]));
  for (const op of body.operations) anonymous.body.insert(op.clone(mapping));
  const [text, checks] = [print(anonymous), anonymous.findAll(Check)];
  for (const check of checks) check.replaceWith(check.source);
  return { text, work: checks.length > 0 ? print(anonymous) : text };
}

/** `maySplit` says whether there is scratch for split-K. */
export function loweringOf(kernel: KernelOp, target: TargetInfo, maySplit: boolean): Lowering {
  const { body, results } = kernel;
  if (body.first?.is(Call)) return callLowering(kernel, body.first, target);
  const write: Lowering["write"] = (library) =>
    libraryProductIn(kernel) ? lowerProducts(kernel, maySplit, library, target) : lowerPlainly(kernel, target);
  const preloads = body.terminator.operands.flatMap((value, at) => {
    const table = value.definedBy(Scatter)?.table;
    return table && !table.producer ? { result: results[at], from: kernel.buffers[table.position] } : [];
  });
  return { ...anonymousTexts(kernel), asserts: false, written: results, preloads, write };
}

interface LoweringOptions {
  /** Left out for a user's kernel, which says for itself how exact it must be. */
  readonly fastMath?: boolean;
  /** Whether its products of f32 take tf32. */
  readonly tf32?: boolean;
  /** For each of the kernel's buffers, and then each that it writes, whether no launch before it can still be writing that. */
  readonly settled: readonly boolean[];
}

/** A check branches, and the stores of its tile could no longer be woven into the arithmetic if it stood between them. */
function checkAfterUse(program: block.ProgramOp): void {
  for (const check of program.findAll(block.Check)) {
    const last = check.region.operations.findLast((op) => check.value.users.has(op));
    if (last && last !== check) check.moveAfter(last);
  }
}

export function lower(
  { write }: Lowering,
  library: KernelLibrary,
  { settled, fastMath, tf32 }: LoweringOptions,
): LoweredKernel {
  const written = write(library);
  const { program, args } = written;
  checkAfterUse(program);
  for (const dot of tf32 ? program.findAll(block.Dot) : [])
    if ((block.isTile(dot.b) ? block.tileType(dot.b) : block.windowType(dot.b)).element === f32)
      dot.update({ precision: "tf32" });
  // The library's tiles were chosen for blocks that have a multiprocessor to themselves, and gather for themselves.
  const schedule = { earlyLaunch: true, shareMultiprocessors: false, gatherInProducer: false };
  const options = { ...program.options, ...(fastMath !== undefined && { fastMath }), ...schedule };
  const names = program.parameters.filter((_, at) => settled[args[at].slot]).map(({ name }) => name);
  program.attributes = { ...program.attributes, options, settled: names };
  return { ...written, variant: args.map(factsWithStrides) };
}
