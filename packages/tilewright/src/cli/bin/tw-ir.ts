import { createProgram, failed, runToExit } from "./program.ts";

const program = createProgram("tw-ir", "Checks IR text, and replays and shrinks the reproducer of an internal error.", [
  "tw-tile matmul.ts | tw-ir print",
  "tw-ir reduce plan-stores.ir > small.ir",
]);

const commands = () => import("../commands/reproducer.ts");

program
  .command("print")
  .description("parse and verify the text of any level, and print it again")
  .argument("[file]", "- is standard input", "-")
  .action(async (file: string) => (await commands()).reprint(file));

program
  .command("replay")
  .description("run its pass, and print the IR after that, or the fault")
  .argument("<file>")
  .action(async (file: string) => {
    const outcome = (await commands()).replay(file);
    if (typeof outcome === "string") return void console.log(outcome);
    console.error(outcome);
    process.exitCode = failed;
  });

program
  .command("reduce")
  .description("print a smaller reproducer that fails in the same way")
  .argument("<file>")
  .action(async (file: string) => void process.stdout.write((await commands()).reduced(file)));

await runToExit(program);
