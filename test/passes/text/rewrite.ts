/**
 * One pass, from IR text to IR text. A test writes only the body of a kernel, which may use:
 *
 *   %x, %y     an input and an in-out tensor of f32 [1024], both aligned
 *   %a, %c     an input of f16 [16, 16], and an in-out tensor of f32 [16, 16]
 *   %n         an index that is known only at run time
 *   %c4        the constant 4 as an index, and %c4_i32 as an i32
 *
 * The names of other values, the places of those constants and what has been proved of windows are not compared.
 */
import { cudaTarget } from "@backend/cuda";
import { arith, eliminateDeadCode, flow, parse, print, verify } from "@core/ir";
import { alignedVariant } from "@core/runtime";
import { block, blockPasses, schedule, thread } from "@dialect/gpu-layout";
import { kernelFromProgram } from "@frontend/tracer";
import { f16, f32, reference, Tensor } from "tilewright";
import { expect } from "vitest";
import { analyseWindows } from "../../../packages/dialect/gpu-layout/src/analysis/windows.ts";

export interface Setting {
  readonly target?: string;
  readonly warps?: number;
  /** Whether the body is that of a `thread.launch`, as the later passes need, and not of a `block.grid`. */
  readonly launched?: boolean;
  /** Whether to drop the ops that the pass leaves unused, before comparing. */
  readonly swept?: boolean;
}

/** The text of a window of 256 f32, from `origin` on. */
export const window = (base: string, origin = "%c0"): string =>
  `block.window ${base}, [${origin}], [%c0], [%c1024] {axes = [0]} : window<256xf32>`;

const dialects = [
  arith.arithDialect,
  flow.flowDialect,
  block.blockDialect,
  schedule.scheduleDialect,
  thread.threadDialect,
];

const tensors = [
  { name: "x", dtype: f32, shape: [1024], role: "input" },
  { name: "y", dtype: f32, shape: [1024], role: "inout" },
  { name: "a", dtype: f16, shape: [16, 16], role: "input" },
  { name: "c", dtype: f32, shape: [16, 16], role: "inout" },
] as const;

const parameters = tensors.map((tensor) => ({ kind: "tensor" as const, zeroed: false, ...tensor }));
const signature = { name: "subject", parameters, sizes: ["n"] };
const variant = alignedVariant(signature);

function programOf(body: string, { warps = 2, launched }: Setting): block.ProgramOp {
  const constants = [...new Set(body.match(/%c\d+\w*/g))].map((name) => {
    const [value, type = "index"] = name.slice("%c".length).split("_");
    return `${name} = arith.constant {value = ${value}} : ${type}`;
  });
  const kernel = launched
    ? `thread.launch %blocks {symbol = "subject", warps = ${warps}, cluster = 1, persistent = false, notes = []} do {`
    : `block.grid [%blocks] {warps = ${warps}} do (%point: index) {`;
  const [opening] = print(block.createProgram(signature)).split("\n");
  const lines = [opening, "%blocks = arith.constant {value = 1} : index", kernel, ...constants, body, "}", "}"];
  return parse(lines.join("\n"), dialects) as block.ProgramOp;
}

/** The kernel's body, with each whole constant spelt where it is used, and the other values numbered in order. */
function bodyOf(program: block.ProgramOp): string {
  const names = new Map([...tensors.map(({ name }) => `%${name}`), "%n"].map((name) => [name, name]));
  const lines = print(program)
    .replace(/, access = \{.*?\}/g, "")
    .replace(/^ *(%\w+) = arith\.constant \{value = (\d+)\} : (\w+)\n/gm, (_, name, value, type) => {
      names.set(name, type === "index" ? `%c${value}` : `%c${value}_${type}`);
      return "";
    })
    .split("\n");
  let count = 0;
  return lines
    .filter((line) => line.startsWith("    "))
    .join("\n")
    .replace(/%\w+/g, (name) => names.get(name) ?? names.set(name, `%${count++}`).get(name));
}

function valuesOf(program: block.ProgramOp): unknown {
  const args = tensors.map(({ name, dtype, shape }, seed) => [name, Tensor.random(dtype, shape, reference, { seed })]);
  const { y, c } = kernelFromProgram(program)({ ...Object.fromEntries(args), n: 3 });
  return [y.toArray(), c.toArray()];
}

/** Where `reference` can run both texts, they must also give the same values. Returns all that the pass left. */
export function expectRewrite(name: string, before: string, after: string, setting: Setting = {}): string {
  const compilation = { target: cudaTarget(setting.target ?? "sm_80"), variant };
  const passNamed = (wanted: string) => blockPasses.find((pass) => pass.name === wanted);
  const [program, expected] = [before, after].map((text) => {
    const parsed = programOf(text, setting);
    passNamed("specialise").run(parsed, compilation);
    analyseWindows(parsed);
    return parsed;
  });
  passNamed(name).run(program, compilation);
  if (setting.swept) eliminateDeadCode(program);
  verify(program);
  expect(bodyOf(program)).toBe(bodyOf(expected));
  if (before !== after && !setting.launched && !after.includes("schedule."))
    expect(valuesOf(programOf(after, setting))).toEqual(valuesOf(programOf(before, setting)));
  return print(program);
}

export const expectNoChange = (name: string, text: string, setting?: Setting): string =>
  expectRewrite(name, text, text, setting);
