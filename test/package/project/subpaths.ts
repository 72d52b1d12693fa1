/** Each subpath, as it ships. `main.ts` imports this. */
import assert from "node:assert/strict";
import * as root from "tilewright";
import * as block from "tilewright/block";
import * as cpu from "tilewright/cpu";
import { cudaSource, cudaTargets } from "tilewright/cuda";
import * as graph from "tilewright/graph";
import { hipSource, hipTargets } from "tilewright/hip";
import * as ir from "tilewright/ir";
import * as runtime from "tilewright/runtime";
import * as tile from "tilewright/tile";

// They share one copy of the code, and the root has only two names of its own.
const { device, tunable } = root;
assert.deepEqual({ ...root }, { ...block, ...cpu, ...graph, ...ir, ...runtime, ...tile, device, tunable });

const parameters = { x: tile.T.inout(ir.f32, [tile.T.static("N")]) };
const negate = tile.kernel("negate", parameters, ({ x }) => {
  for (const _ of tile.T.grid([1])) x.set(x.neg());
});

const stored: root.Kernel = block.parseKernel(block.printKernel(negate, "sm_80", { N: 3 }));
const { x } = stored({ x: runtime.Tensor.from(ir.f32, [3], [1, 2, 3], cpu.cpu) });
assert.deepEqual([...x.toArray()], [-1, -2, -3]);

for (const target of cudaTargets) assert.match(cudaSource(stored, target), /launch_negate\(.*cudaStream_t/);
for (const target of hipTargets) assert.match(hipSource(negate, target, { N: 3 }), /launch_negate\(.*hipStream_t/);

assert.throws(() => cudaSource(negate, "gfx942", { N: 3 }), /no NVIDIA target "gfx942"/);
assert.throws(() => hipSource(negate, "gfx942"), /its static size N/);
assert.throws(() => block.parseKernel("block.programme"), ir.Refusal);
// @ts-expect-error A factory is no kernel.
assert.throws(() => block.printKernel(() => negate, "sm_80"), /call a factory/);
