/** Small thread-level programs for tests, as IR text with a shorthand for integer arithmetic. */
import { arith, type Dialect, flow, parse } from "@core/ir";
import type { Tensor } from "@core/runtime";
import { block, type Target, thread } from "@dialect/gpu-layout";
import type { SimulatorDevice } from "./device.ts";
import type { InstructionSet } from "./instruction-set.ts";

export interface Shape {
  readonly warps?: number;
  readonly blocks?: number;
  readonly cluster?: number;
  readonly persistent?: boolean;
  readonly sharedBytes?: number;
  readonly registers?: number;
  /** Ops before the launch. */
  readonly host?: string;
  readonly dialect?: Dialect;
}

/** A GPU of no vendor, with no instructions of its own. */
export const plainTarget = (waveSize: number): Target => ({
  name: `wave${waveSize}`,
  waveSize,
  sharedBytes: 65536,
  limits: {
    ...{ sharedBytesPerSm: 65536, registersPerSm: 65536, registersPerThread: 255 },
    ...{ warpsPerSm: 32, warpsPerBlock: 16, blocksPerSm: 8 },
  },
  multiprocessors: 1,
  largestCluster: 1,
  hasAsyncTensorCores: false,
  hasCopyEngine: false,
  assembly: "ptx",
  mmaInstructions: [],
  matrixMoves: [],
});
export const noInstructions: InstructionSet = {
  instructions: [],
  geometry: { banks: 32, bankBytes: 4, sectorBytes: 32 },
};

const operators: Readonly<Record<string, string>> = {
  ...{ "+": "add", "-": "sub", "*": "mul", "/": "div", "%": "rem", "^": "xor" },
  ...{ "<": "less", "==": "equal" },
};

/**
 * Writes out each `(lane * 4 + 64)`, which is evaluated from left to right in i32, and gives each op its line in the
 * body, counting the first as 1.
 */
function expand(body: string): string {
  let made = 0;
  return body
    .trim()
    .split("\n")
    .flatMap((line, at) => {
      const before: string[] = [];
      const define = (op: string): string => {
        before.push(`%_${made} = ${op}`);
        return `%_${made++}`;
      };
      const term = (word: string): string =>
        /^-?\d/.test(word) ? define(`arith.constant {value = ${word}} : i32`) : `%${word}`;
      const expanded = line.replace(/\(([^%()][^()]*)\)/g, (_, formula: string) => {
        const [first, ...rest] = formula.split(" ");
        let value = term(first);
        for (let word = 0; word < rest.length; word += 2) {
          const type = ["<", "=="].includes(rest[word]) ? "bool" : "i32";
          value = define(`arith.${operators[rest[word]]} ${value}, ${term(rest[word + 1])} : ${type}`);
        }
        return value;
      });
      const isPlainOp = /^\s*[%a-z]/.test(line) && !line.includes(" do ");
      return [...before, isPlainOp ? `${expanded} at "kernel.ts":${at + 1}:1` : expanded];
    })
    .join("\n");
}

/** Runs one launch of `body`, which sees each tensor by its name, and `%lane`, `%warp`, `%block` and `%blocks`. */
export function launch(
  device: SimulatorDevice,
  tensors: Readonly<Record<string, Tensor>>,
  body: string,
  shape: Shape = {},
): void {
  const { warps = 1, blocks = 1, cluster = 1, persistent = false, sharedBytes = 1024, registers, host = "" } = shape;
  const entries = Object.entries(tensors);
  const parameters = entries.map(
    ([name, { dtype, shape }]) =>
      `{kind = "tensor", name = "${name}", dtype = ${dtype.name}, shape = [${shape}], role = "inout", zeroed = false}`,
  );
  const types = entries.map(([name, { dtype, shape }]) => `%${name}: tensor<${dtype.name}, ${shape.length}>`);
  const attributes = Object.entries({ warps, cluster, persistent, sharedBytes, registers })
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name} = ${value}`);
  const text = `
    block.program {version = 1, symbol = "test", parameters = [${parameters}], sizes = []} do ${types.length > 0 ? `(${types})` : ""} {
      %_blocks = arith.constant {value = ${blocks}} : index
      ${host}
      thread.launch %_blocks {symbol = "test", notes = [], ${attributes}} do {
        ${["lane", "warp", "block", "blocks"].map((id) => `%${id} = thread.id {of = "${id}"} : i32`).join("\n")}
        ${expand(body)}
      }
    }`;
  const dialects = [arith.arithDialect, flow.flowDialect, block.blockDialect, thread.threadDialect];
  const program = parse(text, shape.dialect ? [...dialects, shape.dialect] : dialects);
  if (!program.is(block.Program)) throw new TypeError("expected a program");
  device.loadLowered(program).launch(Object.values(tensors));
}

/** A `flow.if` with one branch and no results. It adds one line before the body and four after. */
export const when = (condition: string, body: string): string =>
  `flow.if ${condition} do {\n${body.trim()}\nflow.yield\n} do {\nflow.yield\n}`;

export const range = (length: number): number[] => Array.from({ length }, (_, at) => at);
