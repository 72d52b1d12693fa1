import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { Refusal } from "@core/ir";
import {
  attempt,
  CardDevice,
  type CardKind,
  librariesUnder,
  type Opened,
  once,
  required,
  type Toolchain,
} from "@core/runtime";
import { plainName, type Target } from "@dialect/gpu-layout";
import { loadAddon } from "@native/addon";
import { compileHip, compileHipAsync, whyNoHiprtc } from "../compiler/hiprtc.ts";
import { reportOf } from "../compiler/report.ts";
import { generateHip } from "../generate.ts";
import { hipTarget, hipTargetNames } from "../target.ts";

/** Unlike NVIDIA's driver, it comes with the toolkit. */
const runtime = { name: "the HIP runtime", homeVariable: "ROCM_PATH", files: ["libamdhip64.so.7", "libamdhip64.so.6"] };

/** Through this the runtime reaches the kernel's driver. */
const driverNode = "/dev/kfd";

/** A runtime that brings its own C++ library, as conda-forge's does, cannot load once Node has loaded an older one. */
function withRuntime<Result>(use: (libraries: readonly string[]) => Result): Result {
  const libraries = librariesUnder(process.env[runtime.homeVariable], runtime);
  try {
    return use(libraries);
  } catch (error) {
    if (!/libstdc\+\+.* version .* not found/.test((error as Error).message)) throw error;
    if (!existsSync(driverNode)) throw new Refusal(`this machine has no AMD GPU: ${driverNode} does not exist`);
    const own = join(dirname(libraries[0]), "libstdc++.so.6");
    throw new Refusal(`the HIP runtime needs a newer C++ library than Node has loaded; try LD_PRELOAD=${own}`);
  }
}

export const countCards: () => Opened<number> = once<void, number>(() =>
  withRuntime((libraries) => loadAddon().countCards("hip", libraries)),
);

export const hipToolchain: Toolchain<Target> = {
  generate: generateHip,
  build(generated, target) {
    const compiled = compileHip(generated, target.name);
    return { binary: compiled.codeObject, report: reportOf(generated, target, compiled) };
  },
  async buildAsync(generated, target) {
    const compiled = await compileHipAsync(generated, target.name);
    return { binary: compiled.codeObject, report: reportOf(generated, target, compiled) };
  },
};

const openDriver = once((ordinal: number) =>
  withRuntime((libraries) => loadAddon().openDriver("hip", libraries, ordinal)),
);

export function describeHipCard(ordinal: number): CardKind {
  const { name, architecture } = required(openDriver(ordinal)).info();
  if (!hipTargetNames.includes(architecture))
    throw new Refusal(`${name} is a ${architecture}, and the AMD targets are ${hipTargetNames.join(", ")}`);
  return { name, architecture, targets: [architecture, plainName(architecture)], isKnown: true, hasRun: false };
}

const open = once((ordinal: number) =>
  once((targetName: string) => {
    const [driver, { targets }, known] = [
      required(openDriver(ordinal)),
      describeHipCard(ordinal),
      hipTarget(targetName),
    ];
    const { multiprocessors } = driver.info();
    // An MI300A has six of the MI300X's eight chiplets, and a partition of either has fewer.
    const chiplets = known.chiplets && Math.ceil((known.chiplets * multiprocessors) / known.multiprocessors);
    const target: Target = { ...known, multiprocessors, chiplets };
    return new CardDevice(ordinal === 0 ? "hip" : `hip:${ordinal}`, target, driver, hipToolchain, targets);
  }),
);

/** The device of a card for one of its targets, always the same object. It needs hipRTC only once it compiles. */
export const hipDevice = (ordinal = 0, targetName: string = describeHipCard(ordinal).targets[0]): CardDevice<Target> =>
  required(required(open(ordinal))(targetName));

/** What this machine lacks to compile and run on a card (the addon, the HIP runtime, a GPU or hipRTC), in one line; or undefined. */
export function whyNoHip(ordinal = 0, targetName?: string): string | undefined {
  const opened = attempt(() => hipDevice(ordinal, targetName));
  return opened.missing !== undefined ? opened.missing : whyNoHiprtc(opened.value.target.name);
}
