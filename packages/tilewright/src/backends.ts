/** The GPU back ends. Everything else in this package reaches a vendor through this table. */
import type { InstructionSet } from "@backend/cpu";
import * as cuda from "@backend/cuda";
import { cudaInstructionSet } from "@backend/cuda/sim";
import * as hip from "@backend/hip";
import { hipInstructionSet } from "@backend/hip/sim";
import { type Dialect, Refusal } from "@core/ir";
import type { CardKind, Device, GeneratedProgram, Opened, Report, Toolchain } from "@core/runtime";
import type { block, Target } from "@dialect/gpu-layout";

export interface Backend extends Toolchain<Target> {
  /** Also the name of its device. */
  readonly name: string;
  readonly targetNames: readonly string[];
  /** One of those, or a plainer or a portable form of one. */
  isTarget(name: string): boolean;
  /** Its instructions, as ops. */
  readonly dialect: Dialect;
  target(name: string): Target;
  /** The files that a kernel can be written to, by their extensions. */
  readonly exports: Readonly<Record<string, (program: block.ProgramOp, target: Target) => string>>;
  /** What its instructions do, for the simulator. */
  instructionSet(target: Target): InstructionSet;
  /** The vendor's run-time compiler, which needs no card. */
  readonly compiler: {
    readonly name: string;
    /** Given a target, also why it cannot compile for that one. */
    whyMissing(targetName?: string): string | undefined;
    identity(): string;
    assemble(generated: GeneratedProgram, target: Target): string;
  };
  /** Works without the compiler too, and then leaves its figures null. */
  report(generated: GeneratedProgram, target: Target): Report;
  /** This machine's, by their ordinals. */
  readonly cards: {
    count(): Opened<number>;
    describe(ordinal: number): CardKind;
    /** Why kernels of that target cannot be compiled for it and run on it. */
    whyUnusable(ordinal: number, targetName: string): string | undefined;
    open(ordinal: number, targetName: string): Device;
  };
}

export const backends: readonly Backend[] = [
  {
    name: "cuda",
    targetNames: cuda.cudaTargetNames,
    isTarget: cuda.isCudaTarget,
    dialect: cuda.cudaDialect,
    target: cuda.cudaTarget,
    ...cuda.cudaToolchain,
    exports: { ".cu": cuda.exportCuda, ".py": cuda.exportCudaToPytorch },
    instructionSet: cudaInstructionSet,
    compiler: {
      name: "NVRTC",
      whyMissing: cuda.whyNoNvrtc,
      identity: () => cuda.nvrtc.identity(),
      assemble: (generated, target) => cuda.compileGenerated(generated, target.name).ptx,
    },
    report: cuda.reportFor,
    cards: {
      count: cuda.countCards,
      describe: cuda.describeCudaCard,
      whyUnusable: cuda.whyNoCuda,
      open: cuda.cudaDevice,
    },
  },
  {
    name: "hip",
    targetNames: hip.hipTargetNames,
    isTarget: hip.isHipTarget,
    dialect: hip.hipDialect,
    target: hip.hipTarget,
    ...hip.hipToolchain,
    exports: { ".hip": hip.exportHip },
    instructionSet: hipInstructionSet,
    compiler: {
      name: "hipRTC",
      whyMissing: hip.whyNoHiprtc,
      identity: () => hip.hiprtc.identity(),
      assemble(_, { name }) {
        throw new Refusal(`${name} has no PTX`, { notes: ["`--emit source` prints its HIP C++"] });
      },
    },
    report: hip.reportFor,
    cards: { count: hip.countCards, describe: hip.describeHipCard, whyUnusable: hip.whyNoHip, open: hip.hipDevice },
  },
];

export const targetNames: readonly string[] = backends.flatMap((backend) => backend.targetNames);

export function backendFor(targetName: string): Backend {
  const backend = backends.find((candidate) => candidate.isTarget(targetName));
  if (backend) return backend;
  throw new Refusal(`there is no target ${JSON.stringify(targetName)}`, {
    notes: [`the targets are ${targetNames.join(", ")}`],
  });
}

export const targetNamed = (name: string): Target => backendFor(name).target(name);
