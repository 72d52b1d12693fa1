/** How AMD's instructions, and the thread level's that differ by vendor, are spelt in HIP C++. */
import { elementOf } from "@core/ir";
import {
  call,
  idSpelling,
  type SourceLanguage,
  shuffleFromSpelling,
  shuffleSpelling,
  thread,
} from "@dialect/gpu-layout";
import { Mfma } from "../instructions/ops.ts";
import { waveSize } from "../target.ts";
import { hipPrelude } from "./prelude.ts";

function wholeGroupBarrier({ warps }: { readonly warps: number }, launch: thread.LaunchOp | undefined): string {
  if (warps !== launch?.warps) throw new Error("s_barrier waits for every wave of the work-group, never for some");
  return "sync_group";
}

function qualifiers({ warps, registers }: thread.LaunchOp): string {
  // The exact size decides how many registers a wave may take. Unstated, it is assumed to be the largest.
  const size = `amdgpu_flat_work_group_size(${waveSize * warps}, ${waveSize * warps})`;
  // LLVM allows as many AGPRs again as it is told VGPRs.
  const cap = registers ? `, amdgpu_num_vgpr(${Math.floor(registers / 2)})` : "";
  return `__attribute__((${size}${cap}))`;
}

export const hipLanguage: SourceLanguage = {
  prelude: hipPrelude,
  spellings: [
    idSpelling({ lane: "lane_id()", warp: "wave_id()", block: "blockIdx.x", blocks: "gridDim.x" }),
    shuffleSpelling((element, mask) => `shuffle_xor(${element}, ${mask})`),
    shuffleFromSpelling((element, lane) => `shuffle_from(${element}, ${lane})`),
    call(thread.Barrier, (op) => wholeGroupBarrier(op, op.enclosing(thread.Launch))),
    call(thread.SyncWarp, "sync_wave"),
    call(Mfma, ({ a }) => `mfma_${elementOf(a.type).name}`),
  ],
  qualifiers,
};
