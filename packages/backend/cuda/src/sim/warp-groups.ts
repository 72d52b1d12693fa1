/** Four warps in a row, from a multiple of four, which must issue wgmma and setmaxnreg alike. */
import { attached, type Block, type Site, type Warp } from "@backend/cpu";
import type { Operation } from "@core/ir";

export const groupWarps = 4;

/** The instructions that some of a group's warps have issued and others not yet, oldest first. */
interface Backlog {
  readonly entries: { readonly op: Operation; readonly site: Site }[];
  /** How many of them each warp has issued. */
  readonly issued: number[];
}

const backlogsOf = attached(({ warps }: Block) =>
  Array.from(
    { length: Math.floor(warps.length / groupWarps) },
    (): Backlog => ({ entries: [], issued: new Array(groupWarps).fill(0) }),
  ),
);

/** Notes the warp's current instruction as one that its whole group must issue. No warp waits for the others. */
export function issueAsGroup(warp: Warp): void {
  warp.requireAllLanes();
  const { entries, issued } =
    backlogsOf(warp.block)[Math.floor(warp.id / groupWarps)] ??
    warp.fault("illegal", `${warp.op.name} needs a whole group of ${groupWarps} warps`);
  const entry = entries[issued[warp.id % groupWarps]++];
  if (!entry) entries.push({ op: warp.op, site: warp.site(undefined, "issued this") });
  else if (entry.op !== warp.op) {
    warp.fault("divergence", "the warps of a group issue different instructions", undefined, entry.site);
  }
  if (issued.includes(0)) return;
  entries.shift();
  for (let member = 0; member < groupWarps; member++) issued[member]--;
}

export function checkGroupsAgreed(block: Block): void {
  for (const { entries } of backlogsOf(block)) {
    const [entry] = entries;
    if (entry)
      block.report({
        kind: "divergence",
        message: "only some warps of a group issue this instruction",
        sites: [entry.site],
      });
  }
}
