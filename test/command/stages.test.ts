import { readFileSync } from "node:fs";
import { whyNoNvrtc } from "@backend/cuda";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { inProject, type Outcome, scaleModule, Workspace } from "./workspace.ts";

const workspace = new Workspace({
  "scale.ts": scaleModule(),
  "scale.tsx": scaleModule(),
  "noisy.ts": `${scaleModule("{}", '(console.log("tracing"), 2)')}console.log("loading");`,
  "two.ts": 'export { scale, scale as again } from "./scale";',
  "model.onnx": readFileSync(inProject("examples/classifier.onnx")),
});

/** Each command reads what the one before printed. The outcome is the first that fails, or else the last. */
function pipe(line: string, input = ""): Outcome {
  const [, command, args, rest] = /^(\S+)([^|]*)(?:\| (.*))?$/.exec(line) ?? [];
  const outcome = workspace.run(args, {}, inProject(`node_modules/.bin/${command}`), input);
  return rest && outcome.status === 0 ? pipe(rest, outcome.stdout) : outcome;
}

const succeeded = (stdout: unknown): unknown => ({ status: 0, stdout, stderr: "" });

/** Comments name the lines that the code came from, and text numbers the values that share a name. */
const codeOf = (source: string): string => source.replace(/^ *\/\/.*\n|(?<=sum)_\d+/gm, "");

test.each(Object.keys(manifest.bin))("%s --help has an example", (command) => {
  expect(pipe(`${command} --help`)).toEqual(succeeded(expect.stringMatching(RegExp(`\nExamples?:\n.*${command} `))));
});

test.each([
  ["tw-tile scale.ts | tw-ir print | tw-cuda --arch sm_90a", "scale.ts --target sm_90a"],
  [
    "tw-graph model.onnx --dim batch=3 --fp16 | tw-ir print | tw-cuda --arch sm_90a",
    "model.onnx --dim batch=3 --fp16 --target sm_90a",
  ],
])("`%s` gives the source that the whole compiler does", (line, operands) => {
  const { stdout } = workspace.run(`compile ${operands} --emit source`);
  expect(stdout).toContain("__global__");
  expect(codeOf(pipe(line).stdout)).toBe(codeOf(stdout));
});

test("tw-graph reads the graph that it prints", () => {
  const { stdout } = pipe(
    "tw-graph model.onnx --dim batch=1 --emit graph | tw-graph --arch gfx942 | tw-hip --arch gfx942",
  );
  expect(stdout).toMatch(/__global__ .* convolution_kernel/);
});

test("what a module prints stays out of the pipe", () => {
  expect(pipe("tw-tile noisy.ts")).toEqual({
    status: 0,
    stdout: expect.stringMatching(/^block\.program /),
    stderr: expect.stringMatching(/^loading\n(tracing\n)+$/),
  });
});

test("text may have a byte order mark, CRLF and UTF-16, and may come through a named pipe", () => {
  const { stdout } = pipe("tw-graph model.onnx --dim batch=1 --emit graph");
  workspace.write("saved.ir", Buffer.from(`\uFEFF// saved\n${stdout}`.replaceAll("\n", "\r\n"), "utf16le"));
  expect(pipe("tilewright verify saved.ir --device cpu")).toEqual(succeeded(expect.stringMatching(/^PASS/)));
  workspace.write("print.sh", `"${inProject("node_modules/.bin/tw-ir")}" print <(cat saved.ir)`);
  expect(workspace.run("print.sh", {}, "bash")).toEqual(succeeded(`// saved\n${stdout}`));
});

test.skipIf(whyNoNvrtc())("tw-cuda writes a cubin, and reports on it", () => {
  const outcome = pipe("tw-tile scale.ts | tw-cuda --arch sm_80 --report --output scale.cubin");
  expect(outcome).toEqual(succeeded(expect.stringMatching(/^scale_kernel on sm_80\n.*registers +\d+/s)));
  expect(readFileSync(workspace.path("scale.cubin"), "latin1")).toMatch(/^.ELF/s);
});

test("a fault in the second program is placed by its line in the whole text", () => {
  const first = pipe("tw-tile scale.ts").stdout;
  const { stderr } = pipe("tw-cuda --arch sm_80", `${first}block.programme`);
  expect(stderr).toContain(`<stdin>:${first.split("\n").length}:1`);
  expect(pipe("tw-cuda --arch sm_80", `// variant []\n${first}`).stderr).toContain(
    "states no variant of its 2 tensors",
  );
});

test.each([
  ["tw-tile two.ts | tw-cuda --arch sm_80 --output two.cubin", "--output takes one program, and this text has 2"],
  ["tw-tile scale.ts | tw-cuda --arch gfx942", 'there is no NVIDIA target "gfx942"'],
  ["tw-tile model.onnx", "is a model"],
  ["tw-graph model.onnx", "add --dim batch=N"],
  ["tw-graph absent.txt", "no such file"],
  ["tw-cuda --arch sm_80", "<stdin> is empty"],
  ["tw-cuda scale.ts --arch sm_80", "scale.ts is not block text"],
  ["tw-graph model.onnx --dim batch=1 --emit graph | tw-hip --arch gfx942", "is graph text, not block text"],
  ["tw-cuda --arch sm_80 --output scale.cu", "--output writes machine code"],
  ["tilewright compile scale.tsx --target sm_80", "is neither a module nor block text"],
  ["tilewright compile scale.ts --target sm_80 --fp16", "--fp16 is for models"],
])("`%s` is refused", (line, cause) => {
  expect(pipe(line)).toEqual({ status: 1, stdout: "", stderr: expect.stringContaining(cause) });
});
