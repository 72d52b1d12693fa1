/** How AMD's instructions, and the thread level's that differ by vendor, are spelt in HIP C++. */
import { elementOf, isFloat, type OpOf } from "@core/ir";
import {
  call,
  cppType,
  elementwiseSpelling,
  type Helper,
  idSpelling,
  type SourceLanguage,
  shuffleFromSpelling,
  shuffleSpelling,
  thread,
} from "@dialect/gpu-layout";
import { type Architecture, residentGroups, simdsPerMultiprocessor } from "../hardware/architecture.ts";
import { catalogue } from "../instructions/catalogue.ts";
import { BufferLoad, Dpp, Multiply, SwapRows } from "../instructions/ops.ts";
import { hipPrelude } from "./prelude.ts";

function wholeGroupBarrier({ warps }: { readonly warps: number }, launch: thread.LaunchOp | undefined): string {
  if (warps !== launch?.warps) throw new Error("s_barrier waits for every wave of the work-group, never for some");
  return "sync_group";
}

function multiplyHelper({ instruction, a, accumulator }: OpOf<typeof Multiply>, { family }: Architecture): Helper {
  const element = elementOf(a.type);
  const known = catalogue[family].find((row) => row.mnemonic === instruction && row.element === element);
  if (!known) throw new Error(`${family} has no ${instruction} for ${element.name}`);
  const isWmma = instruction.startsWith("v_wmma");
  // One WMMA serves both kinds of integer: it is told of each factor whether it is signed, and whether to saturate.
  const [sign, modifiers] = !isWmma
    ? ["", ", 0, 0, 0"]
    : isFloat(element)
      ? ["", ""]
      : [`${element.class === "signed"}, `, ", false"];
  const name = `${isWmma ? "wmma" : "mfma"}_${element.name}_k${known.k}`;
  const [factors, sums] = [cppType(a.type), cppType(accumulator.type)];
  const operands = ["a", "b"].map((factor) => `${sign}bits_as<${known.carrier}>(${factor})`).join(", ");
  return [
    name,
    `INLINE ${sums} ${name}(${factors} a, ${factors} b, ${sums} sum) {
  return bits_as<${sums}>(__builtin_amdgcn_${known.builtin}(
      ${operands}, bits_as<${sums.replace("Vector", "Native")}>(sum)${modifiers}));
}`,
  ];
}

function qualifiers({ warps, registers, sharedBytes = 0 }: thread.LaunchOp, architecture: Architecture): string {
  // The exact size decides how many registers a wave may take. Unstated, it is assumed to be the largest.
  const threads = architecture.waveSize * warps;
  // LLVM does not see the LDS that a launch asks for, and would spare registers for waves that can never come.
  const [least, most] = [1, residentGroups({ waves: warps, ldsBytes: sharedBytes }, architecture)].map((groups) =>
    Math.ceil((groups * warps) / simdsPerMultiprocessor),
  );
  // Where there are AGPRs, LLVM allows as many of them again as it is told VGPRs.
  const cap = registers && Math.floor((registers * 256) / architecture.registers.most);
  const attributes = [
    `amdgpu_flat_work_group_size(${threads}, ${threads})`,
    cap ? `amdgpu_num_vgpr(${cap})` : `amdgpu_waves_per_eu(${least}, ${most})`,
  ];
  return `__attribute__((${attributes.join(", ")}))`;
}

export const hipLanguage = (architecture: Architecture): SourceLanguage => ({
  namespace: "tilewright",
  prelude: hipPrelude(architecture),
  spellings: [
    idSpelling({ lane: "lane_id()", warp: "wave_id()", block: "group_id()", blocks: "group_count()" }),
    shuffleSpelling((element, mask) => `shuffle_xor(${element}, ${mask})`),
    shuffleFromSpelling((element, lane) => `shuffle_from(${element}, ${lane})`),
    elementwiseSpelling(Dpp, (element, { control }) => `dpp<0x${control.toString(16)}>(${element})`),
    elementwiseSpelling(SwapRows, (element) => `swap_rows(${element})`),
    call(thread.Any, () => [
      "any_lane",
      `INLINE bool any_lane(bool value) { return __builtin_amdgcn_ballot_w${architecture.waveSize}(value) != 0; }`,
    ]),
    call(thread.Barrier, (op) => wholeGroupBarrier(op, op.enclosing(thread.Launch))),
    call(thread.SyncWarp, "sync_wave"),
    call(BufferLoad, ({ result }) => `buffer_load_b${8 * thread.bytesOf(result.type)}<${cppType(result.type)}>`),
    call(Multiply, (op) => multiplyHelper(op, architecture)),
  ],
  qualifiers: (launch) => qualifiers(launch, architecture),
});
