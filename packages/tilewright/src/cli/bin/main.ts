/** The command line's grammar. Each command is imported when it runs, so that `--help` does not load the compiler. */
import { type Command, Option } from "commander";
import {
  bfloatOption,
  dimensionOption,
  fastMathOption,
  halfOption,
  inputOption,
  positiveInteger,
  rangeOption,
  stages,
  tf32Option,
} from "../flags.ts";
import { createProgram, failed, runToExit } from "./program.ts";

/** A command takes its operand and its flags, and gives `false` if a check failed. */
type Action<Operand, Flags> = (operand: Operand, flags: Flags) => Promise<boolean>;

function lazily<Operand, Flags>(load: () => Promise<Action<Operand, Flags>>) {
  return async (operand: Operand, flags: Flags): Promise<void> => {
    const action = await load();
    if (!(await action(operand, flags))) process.exitCode = failed;
  };
}

const program = createProgram(
  "tilewright",
  "Compiles, runs and checks GPU kernels that are written in TypeScript, and ONNX models.",
  [
    "tilewright verify matmul.ts --device sim:sm_90a",
    "tilewright compile matmul.ts --target sm_90a --emit source",
    "tilewright compile model.onnx --dim batch=1 --target sm_90a --output model.tw",
    "tilewright bench model.onnx --dim batch=1 --fp16",
  ],
);

const file = "a .ts or .js module that exports kernels (FILE#name picks one), or IR text";

function kernelCommand(name: string, description: string, operand = "<file>", meaning = file): Command {
  return program
    .command(name)
    .description(description)
    .argument(operand, meaning)
    .addOption(dimensionOption())
    .addOption(fastMathOption());
}

function modelCommand(name: string, description: string, operand?: string): Command {
  return kernelCommand(name, description, operand, `${file}; or a model: .onnx, .tw, or a folder in ONNX's test layout`)
    .addOption(halfOption())
    .addOption(bfloatOption())
    .addOption(tf32Option());
}

const tuneOption = (): Option => new Option("--tune", "find and store the fastest tiles for a model's products");
const deviceOption = (): Option =>
  new Option("--device <name>", "auto, cpu, reference, cuda, cuda:N, hip, hip:N or sim:ARCH").default("auto");
const targetOption = (): Option => new Option("--target <arch>", "such as sm_90a or gfx942").makeOptionMandatory();

modelCommand("run", "run a kernel or a model on tensors from files")
  .addOption(deviceOption())
  .addOption(tuneOption())
  .addOption(inputOption("a .npy, .npz, .safetensors or .pb file, or a scalar's value"))
  .option("--output <dir>", "write DIR/NAME.npy for each output")
  .action(lazily(async () => (await import("../commands/run.ts")).run));

modelCommand("compile", "compile for a target, and print the report or a stage")
  .addOption(inputOption())
  .addOption(rangeOption())
  .addOption(targetOption())
  .addOption(new Option("--emit <stage>", "print this stage").choices(stages))
  .addOption(new Option("--json", "print the report as JSON").conflicts("emit"))
  .addOption(
    new Option(
      "--output <file>",
      "write a model as FILE.tw, a kernel and its C launcher as FILE.cu or FILE.hip, or a PyTorch operator as FILE.py",
    ).conflicts("emit"),
  )
  .action(lazily(async () => (await import("../commands/compile.ts")).compile));

modelCommand("verify", "compare kernels and models with their references", "<files...>")
  .addOption(inputOption())
  .addOption(deviceOption())
  .addOption(tuneOption())
  .action(lazily(async () => (await import("../commands/verify.ts")).verify));

kernelCommand("check", "simulate, and report races, deadlocks and bad accesses")
  .addOption(targetOption())
  .option("--orders <count>", "in how many seeded orders to run the warps", positiveInteger, 2)
  .action(lazily(async () => (await import("../commands/check.ts")).check));

modelCommand("bench", "time a kernel or a model")
  .addOption(inputOption())
  .addOption(deviceOption())
  .addOption(tuneOption())
  .option("--runs <count>", "how many runs to time", positiveInteger)
  .action(lazily(async () => (await import("../commands/bench.ts")).bench));

kernelCommand("tune", "find the fastest options in a kernel's space, and store them")
  .addOption(deviceOption())
  .option("--runs <count>", "how many runs of each candidate to time", positiveInteger)
  .option("--force", "search even if a result is stored")
  .action(lazily(async () => (await import("../commands/tune.ts")).tune));

modelCommand("explain", "write a page that shows what the compiler makes of a kernel or a model")
  .addOption(inputOption())
  .option("--target <arch>", "by default the card's, or else sm_90a")
  .addOption(deviceOption())
  .option("--output <file>", "where to write it; by default NAME.html")
  .action(lazily(async () => (await import("../commands/explain.ts")).explain));

program
  .command("doctor")
  .description("say what this machine can do")
  .option("--self-test [pattern]", "run the kernel suite, or the cases whose names contain this, and print a report")
  .addOption(new Option("--device <name>", "where to run the suite; by default, the card").implies({ selfTest: true }))
  .action(lazily(async () => (await import("../commands/doctor.ts")).doctor));

await runToExit(program);
