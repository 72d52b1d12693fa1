/** Pieces of kernels that several tests need. */
import { cudaTarget } from "../target.ts";
import { cudaInstructionSet } from "./index.ts";

export const target = cudaTarget("sm_90a");
export const instructionSet = cudaInstructionSet(target);

/** Defines `%map`, for a matrix `%x` whose rows are contiguous. */
export const mapOf = (box: readonly number[], swizzleBytes = 0): string =>
  `%map = thread.descriptor %x {axes = [1, 0], box = [${box}], swizzleBytes = ${swizzleBytes}} : descriptor<>`;

/** Defines the descriptor `%name`, with the fields where the manual puts them. */
export function matrixAt(name: string, start: number, { leading = 16, stride = 0, mode = 0 }): string {
  const bits = (BigInt(leading / 16) << 16n) | (BigInt(stride / 16) << 32n) | (BigInt(mode) << 62n);
  return `%${name} = cuda.matrix_descriptor (${start}) {bits = ${bits}n} : u64`;
}

/** Copies the first 16 · `chunks` bytes of `%tensor` to shared memory, or back, from each warp alike. */
export function stage(tensor: string, chunks: number, direction: "in" | "out"): string {
  const mask = `(${tensor}_at + lane < ${chunks})`;
  const [global, shared] = [`%${tensor}, (${tensor}_at + lane * 8)`, `(${tensor}_at + lane * 16)`];
  const [from, to] =
    direction === "in" ? [`global ${global}`, `shared ${shared}`] : [`shared ${shared}`, `global ${global}`];
  return `flow.for (0), (${chunks}), (32) do (%${tensor}_at: i32) {
    %${tensor}_chunk = thread.load_${from}, ${mask} : vector<8xf16>
    thread.store_${to}, %${tensor}_chunk, ${mask}
    flow.yield
  }`;
}
