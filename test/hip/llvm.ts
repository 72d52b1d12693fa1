/** Debian's LLVM, which disassembles code objects, and compiles for the targets that are newer than the hipRTC at hand. */
import { execFile, spawnSync } from "node:child_process";
import { promisify } from "node:util";
import { type CompiledHip, compileHipAsync, hipOptions, whyNoHiprtc } from "@backend/hip";
import type { GeneratedProgram } from "@core/runtime";
import { resourcesIn } from "../../packages/backend/hip/src/compiler/code-object.ts";

const [clang, linker, objdump] = ["clang-22", "ld.lld-22", "llvm-objdump-22"];

const absent = [clang, linker, objdump].filter((tool) => spawnSync(tool, ["--version"]).status !== 0);

export const whyNoLlvm: string | undefined = absent.length > 0 ? `there is no ${absent.join(" and no ")}` : undefined;

async function pipe(input: string | Uint8Array, tool: string, args: readonly string[]): Promise<Buffer> {
  const running = promisify(execFile)(tool, args, { encoding: "buffer", maxBuffer: 2 ** 28 });
  running.child.stdin?.end(input);
  return (await running).stdout;
}

/** With no device library, a call of one of its functions, such as erf, stays unresolved. */
async function compileWithClang(generated: GeneratedProgram, arch: string): Promise<CompiledHip> {
  const codeObject = await pipe(generated.source, clang, [
    ...["-x", "hip", "--cuda-device-only", "-nogpuinc", "-nogpulib", "--no-gpu-bundle-output", "-Werror"],
    ...[
      "-fvisibility=default",
      "-Xoffload-linker",
      "--unresolved-symbols=ignore-all",
      ...hipOptions(generated, arch),
      "-c",
      "-",
      "-o",
      "-",
    ],
  ]);
  return { codeObject, log: "", kernels: resourcesIn(codeObject) };
}

/** ROCm 6.3 knows all the other targets, so for them nothing stands in for hipRTC. */
const needsClang = (arch: string): boolean => arch === "gfx950" && whyNoHiprtc(arch) !== undefined;

export const cannotCompile = (arch: string): boolean => Boolean(needsClang(arch) ? whyNoLlvm : whyNoHiprtc(arch));

export const compileFor = (generated: GeneratedProgram, arch: string): Promise<CompiledHip> =>
  (needsClang(arch) ? compileWithClang : compileHipAsync)(generated, arch);

export interface Disassembled {
  readonly address: number;
  readonly mnemonic: string;
  readonly operands: string;
  /** Where it may branch to. */
  readonly destination?: number;
}

/** Of a code object with one kernel. */
export async function disassemble(codeObject: Uint8Array): Promise<Disassembled[]> {
  const text = String(await pipe(codeObject, objdump, ["--disassemble", "-"]));
  const lines = [...text.matchAll(/^\t(\w+)(.*)\/\/ (\w+):.*?(?:<\w+\+(0x\w+)>)?$/gm)];
  const start = Number.parseInt(lines[0][3], 16);
  return lines.map(([, mnemonic, operands, address, offset]) => ({
    mnemonic,
    operands: operands.trim(),
    address: Number.parseInt(address, 16),
    destination: offset === undefined ? undefined : start + Number(offset),
  }));
}

/** Each pair is the place of an instruction, and of one that may run next. */
function edgesOf(code: readonly Disassembled[]): number[][] {
  const places = new Map(code.map(({ address }, at) => [address, at]));
  return code.flatMap(({ mnemonic, destination }, from) => [
    ...(/^s_(branch|endpgm)/.test(mnemonic) ? [] : [[from, from + 1]]),
    ...(destination === undefined ? [] : [[from, places.get(destination) ?? -1]]),
  ]);
}

/** The innermost loop around an instruction. A loop is all that lies on cycles through it; those inside avoid its entries. */
export function loopAround(code: readonly Disassembled[], inner: number): Disassembled[] {
  const edges = edgesOf(code);
  const reached = (links: readonly number[][]): Set<number> => {
    const next = code.map((): number[] => []);
    for (const [from, to] of links) next[from]?.push(to);
    const found = new Set(next[inner]);
    for (const at of found) for (const other of next[at] ?? []) found.add(other);
    return found;
  };
  let loop = new Set<number>();
  for (let links = edges; ; ) {
    const backward = reached(links.map(([from, to]) => [to, from]));
    const cycle = new Set([...reached(links)].filter((at) => backward.has(at)));
    if (cycle.size === 0) return code.filter((_, at) => loop.has(at));
    loop = cycle;
    const entries = edges.filter(([from, to]) => !cycle.has(from) && cycle.has(to)).map(([, to]) => to);
    links = links.filter(([, to]) => cycle.has(to) && !entries.includes(to));
  }
}

const drainsLds = ({ mnemonic, operands }: Disassembled): boolean =>
  mnemonic.endsWith("dscnt") ? Number(operands) % 64 === 0 : operands.includes("lgkmcnt(0)");

/** The barriers that, on some path, a wave reaches with an access to the LDS that it has not waited for. */
export function barriersWithLdsPending(code: readonly Disassembled[]): Disassembled[] {
  const next = code.map((): number[] => []);
  for (const [from, to] of edgesOf(code)) if (code[to]) next[from].push(to);
  const pending = new Set([...code.keys()].filter((at) => /^ds_(read|load|write|store)/.test(code[at].mnemonic)));
  for (const at of pending) for (const onward of next[at]) if (!drainsLds(code[onward])) pending.add(onward);
  return code.filter(({ mnemonic }, at) => /^s_barrier(_signal)?$/.test(mnemonic) && pending.has(at));
}
