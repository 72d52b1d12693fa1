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

export const tcgen05Spellings: readonly Spelling[] = [
  call(tcgen05.Alloc, ({ columns }) =>
    helper(
      `tcgen05_alloc_${columns}`,
      "int place",
      `tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], ${columns}; tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;`,
      `"r"(shared_address(place))`,
    ),
  ),
  call(tcgen05.Dealloc, ({ columns }) =>
    helper(
      `tcgen05_dealloc_${columns}`,
      "int address",
      `tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, ${columns};`,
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
    const [{ type, read }, times] = [registers(element, count), count / (shape === "16x256b" ? 4 : 2)];
    return helper(
      `tcgen05_st_${shape}_x${times}_${element.name}`,
      `int address, const ${type}& in`,
      `tcgen05.st.sync.aligned.${shape}.x${times}.b32 [%0], {${numbered(1, count)}};`,
      `"r"(address), ${read("in")}`,
    );
  }),
  call(tcgen05.Wait, ({ of }) => helper(`tcgen05_wait_${of}`, "", `tcgen05.wait::${of}.sync.aligned;`)),
  call(tcgen05.Fence, ({ side }) => helper(`tcgen05_fence_${side}`, "", `tcgen05.fence::${side}_thread_sync;`)),
  call(tcgen05.Mma, ({ a, kind, idesc, accumulates }) => {
    const [isShared, bits] = [a.type === u64, idesc.toString(16)];
    const product = `tcgen05.mma.cta_group::1.kind::${kind} [%0], ${isShared ? "%1" : "[%1]"}, %2, %3, adds;`;
    return helper(
      `tcgen05_mma_${kind}_${isShared ? "s" : "t"}s_${bits}${accumulates ? "" : "_first"}`,
      `int sums, ${isShared ? "unsigned long long" : "int"} a, unsigned long long b`,
      `{ .reg .pred adds; setp.ne.b32 adds, ${+accumulates}, 0; ${product} }`,
      `"r"(sums), "${isShared ? "l" : "r"}"(a), "l"(b), "r"(0x${bits})`,
    );
  }),
  call(tcgen05.Commit, () =>
    helper(
      "tcgen05_commit",
      "int barrier",
      "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];",
      `"r"(shared_address(barrier))`,
    ),
  ),
];
