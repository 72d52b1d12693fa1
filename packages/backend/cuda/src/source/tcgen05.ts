/** How Blackwell's tensor-core instructions are spelt. */
import { elementOf, u64 } from "@core/ir";
import { call, type Helper, type Spelling, thread } from "@dialect/gpu-layout";
import * as tcgen05 from "../instructions/tcgen05.ts";
import { numbered, registers } from "./families.ts";
import { instruction } from "./prelude.ts";

const helper = (name: string, parameters: string, ptx: string, inputs?: string): Helper => [
  name,
  instruction(`${name}(${parameters})`, ptx, inputs),
];

/** The name from PTX 8.8 on, which later cards have alone. The other kinds' blocks of 32 go without saying. */
const blocksOf16 = `"
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1209
               ".block16"
#else
               ".scale_vec::4X"
#endif
               "`;

const groupOf = (paired: boolean | undefined): string => `cta_group::${paired ? 2 : 1}`;
const nameOf = (stem: string, paired: boolean | undefined): string => `tcgen05_${paired ? "pair_" : ""}${stem}`;

export const tcgen05Spellings: readonly Spelling[] = [
  call(tcgen05.Alloc, ({ columns, paired }) =>
    helper(
      nameOf(`alloc_${columns}`, paired),
      "int place",
      `tcgen05.alloc.${groupOf(paired)}.sync.aligned.shared::cta.b32 [%0], ${columns}; tcgen05.relinquish_alloc_permit.${groupOf(paired)}.sync.aligned;`,
      `"r"(shared_address(place))`,
    ),
  ),
  call(tcgen05.Dealloc, ({ columns, paired }) =>
    helper(
      nameOf(`dealloc_${columns}`, paired),
      "int address",
      `tcgen05.dealloc.${groupOf(paired)}.sync.aligned.b32 %0, ${columns};`,
      `"r"(address)`,
    ),
  ),
  call(tcgen05.Ld, ({ columns, element }) => {
    const [name, count] = [`tcgen05_ld_x${columns / 8}_${element.name}`, columns / 2];
    const { type, written } = registers(element, count);
    return [
      name,
      `INLINE ${type} ${name}(int address) {
  ${type} out;
  asm volatile("tcgen05.ld.sync.aligned.16x256b.x${columns / 8}.b32 {${numbered(0, count)}}, [%${count}];"
               : ${written("out", "=")}
               : "r"(address) : "memory");
  return out;
}`,
    ];
  }),
  call(tcgen05.St, ({ shape, value }) => {
    const [element, count] = [elementOf(value.type), thread.bytesOf(value.type) / 4];
    const [{ type, read }, times] = [
      registers(element, count),
      count / { "16x256b": 4, "16x128b": 2, "32x32b": 1 }[shape],
    ];
    return helper(
      `tcgen05_st_${shape}_x${times}_${element.name}`,
      `int address, const ${type}& in`,
      `tcgen05.st.sync.aligned.${shape}.x${times}.b32 [%0], {${numbered(1, count)}};`,
      `"r"(address), ${read("in")}`,
    );
  }),
  call(tcgen05.Wait, ({ of }) => helper(`tcgen05_wait_${of}`, "", `tcgen05.wait::${of}.sync.aligned;`)),
  call(tcgen05.Fence, ({ side }) => helper(`tcgen05_fence_${side}`, "", `tcgen05.fence::${side}_thread_sync;`)),
  call(tcgen05.Mma, ({ a, aScales, kind, idesc, accumulates, paired }) => {
    const [isShared, bits] = [a.type === u64, idesc.toString(16)];
    const scaling = !aScales ? "" : kind === "mxf4nvf4" ? `.block_scale${blocksOf16}` : ".block_scale";
    const operands = `[%0], ${isShared ? "%1" : "[%1]"}, %2, %3, ${aScales ? "[%4], [%5], " : ""}adds`;
    const product = `tcgen05.mma.${groupOf(paired)}.kind::${kind}${scaling} ${operands};`;
    return helper(
      nameOf(`mma_${kind}_${isShared ? "s" : "t"}s_${bits}${accumulates ? "" : "_first"}`, paired),
      `int sums, ${isShared ? "unsigned long long" : "int"} a, unsigned long long b${aScales ? ", int rows, int columns" : ""}`,
      `{ .reg .pred adds; setp.ne.b32 adds, ${+accumulates}, 0; ${product} }`,
      `"r"(sums), "${isShared ? "l" : "r"}"(a), "l"(b), "r"(0x${bits})${aScales ? `, "r"(rows), "r"(columns)` : ""}`,
    );
  }),
  call(tcgen05.Commit, ({ ranks, paired }) =>
    helper(
      nameOf(ranks ? "commit_multicast" : "commit", paired),
      `int barrier${ranks ? ", int ranks" : ""}`,
      `tcgen05.commit.${groupOf(paired)}.mbarrier::arrive::one.shared::cluster${ranks ? ".multicast::cluster.b64 [%0], %1" : ".b64 [%0]"};`,
      `"r"(shared_address(barrier))${ranks ? `, "h"((unsigned short)ranks)` : ""}`,
    ),
  ),
];
