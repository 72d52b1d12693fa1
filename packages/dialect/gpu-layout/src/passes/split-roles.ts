/** Gives the producer's ops to warps of their own: each role gets a copy of the kernel, and keeps its share. */
import { Builder, effectsOf, eliminateDeadCode, flow, type Operation, Refusal } from "@core/ir";
import type { KernelOptions } from "../block/program.ts";
import { roundUp } from "../layout/extent.ts";
import { Channel, CopyAsync, Ring, Role, Staging } from "../scheduled/ops.ts";
import type { RegisterHandOver, Target } from "../target.ts";
import { launchesOf } from "../thread/launch-plan.ts";
import type { LaunchOp } from "../thread/ops.ts";
import type { ProgramPass } from "./compilation.ts";
import { hasRoles, isProducers } from "./plan-channels.ts";
import { planSharedMemory } from "./shared-memory.ts";

/** What a producer needs: little to issue bulk copies, and more to move the data itself. */
const producerRegisters = { bulk: 24, plain: 72 };
/** A second block is worth having on a multiprocessor only if it leaves the consumers this many. */
const ampleRegisters = 208;

interface Registers {
  readonly atEntry: number;
  readonly producer: number;
  readonly consumer: number;
}

function shareRegisters(
  launch: LaunchOp,
  target: Target,
  handOver: RegisterHandOver,
  producer: number,
  cap: number,
): Registers | undefined {
  const { registersPerSm, registersPerThread, sharedBytesPerSm } = target.limits;
  const roundDown = (count: number): number => Math.floor(count / handOver.step) * handOver.step;
  const warps = launch.warps + handOver.warps;
  const withBlocks = (blocks: number): Registers => {
    const enough = roundUp((handOver.most * launch.warps + producer * handOver.warps) / warps, handOver.step);
    const atEntry = roundDown(
      Math.min(registersPerSm / (blocks * warps * target.waveSize), registersPerThread, enough, cap),
    );
    const consumer = Math.min(handOver.most, roundDown((atEntry * warps - producer * handOver.warps) / launch.warps));
    return { atEntry, producer, consumer };
  };
  const reserved = sharedBytesPerSm - target.sharedBytes;
  const twoFit = 2 * (planSharedMemory(launch, target).bytes + reserved) <= sharedBytesPerSm;
  const registers = withBlocks(twoFit && withBlocks(2).consumer >= ampleRegisters ? 2 : 1);
  return launch.warps % handOver.warps === 0 && registers.consumer > registers.atEntry ? registers : undefined;
}

function splitLaunch(launch: LaunchOp, target: Target, handOver: RegisterHandOver, options: KernelOptions): void {
  const movesData = launch.findAll(CopyAsync).some(({ engine }) => engine !== "bulk");
  const { registerHandOver = true, maxRegisters = Number.POSITIVE_INFINITY } = options;
  const needed = producerRegisters[movesData ? "plain" : "bulk"];
  const registers = registerHandOver ? shareRegisters(launch, target, handOver, needed, maxRegisters) : undefined;
  const work = launch.body.operations.filter((op) => !(op.is(Channel) || op.is(Ring) || op.is(Staging)));
  const builder = Builder.atEnd(launch.body);
  const producerWarps = movesData ? handOver.warps : 1;
  const producer = builder.create(Role, {
    firstWarp: launch.warps,
    warps: producerWarps,
    registers: registers?.producer,
  });
  const consumer = builder.create(Role, { firstWarp: 0, warps: launch.warps, registers: registers?.consumer });
  const mapping = new Map();
  for (const op of work) Builder.atEnd(producer.body).clone(op, mapping);
  for (const op of work) Builder.atEnd(consumer.body).insert(op);

  // What is left of the other role's work has no effect, and dead-code elimination takes it.
  const isConsumers = (op: Operation): boolean =>
    op.regions.length === 0 &&
    !isProducers(op) &&
    !op.is(flow.Write) &&
    effectsOf(op).some(({ kind }) => kind === "write" || kind === "order");
  for (const op of producer.nested.filter(isConsumers)) op.erase();
  for (const op of consumer.nested.filter(isProducers)) op.erase();

  const shares = registers
    ? `hand over registers: ${registers.consumer} to compute, ${registers.producer} to copy`
    : "keep their registers";
  launch.attributes = {
    ...launch.attributes,
    warps: launch.warps + (registers ? handOver.warps : producerWarps),
    registers: registers?.atEntry,
    notes: [
      ...launch.notes,
      `${launch.warps} warps compute and ${producerWarps} ${movesData ? "copy" : "copies"}; they ${shares}`,
    ],
  };
}

function capRegisters(launch: LaunchOp, target: Target, cap: number): void {
  const { registersPerSm, registersPerThread } = target.limits;
  const least = target.bulkCopies?.handOver.least ?? 16;
  if (cap < least)
    throw new Refusal(`${target.name} cannot keep a thread to ${cap} registers`, {
      location: launch.location,
      notes: [`the least is ${least}`],
    });
  // Warps are dealt to four schedulers, each with a quarter of the registers, in steps of 8 a thread.
  const available = Math.floor(registersPerSm / (roundUp(launch.warps, 4) * target.waveSize) / 8) * 8;
  const registers = Math.min(cap, available, launch.registers ?? registersPerThread);
  launch.attributes = {
    ...launch.attributes,
    registers,
    notes: [...launch.notes, `registers are capped at ${cap} a thread`],
  };
}

export const splitRoles: ProgramPass = {
  name: "split-roles",
  run(program, { target }) {
    const options = program.options ?? {};
    for (const launch of launchesOf(program)) {
      if (target.bulkCopies && hasRoles(launch)) splitLaunch(launch, target, target.bulkCopies.handOver, options);
      if (options.maxRegisters) capRegisters(launch, target, options.maxRegisters);
    }
    eliminateDeadCode(program);
  },
};
