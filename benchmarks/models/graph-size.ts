/** How the time and the memory to compile a graph grow with its size. It needs no GPU, and each size gets a process of its own. */
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { cpu, f32, type GraphValue, graphModel, Tensor } from "tilewright";

/** A transformer's layers, each with weights of its own. */
async function measure(nodes: number): Promise<string> {
  const nodesInLayer = 24;
  const model = graphModel(
    "deep",
    { x: { dtype: f32, shape: [8, 32] } },
    (inputs, graph) => {
      let seed = 0;
      const weights = (): GraphValue<typeof f32> => graph.constant(Tensor.random(f32, [32, 32], cpu, { seed: seed++ }));
      let { x } = inputs;
      for (let made = 0; made < nodes; made += nodesInLayer) {
        const centred = x.sub(x.mean(1));
        const normed = centred.mul(centred.mul(centred).mean(1).add(1e-5).rsqrt());
        const [q, k, v] = [weights(), weights(), weights()].map((each) => normed.matmul(each));
        x = x.add(q.matmul(k.transposed).mul(0.2).softmax(1).matmul(v).matmul(weights()).tanh());
      }
      return { y: x };
    },
    { device: cpu, fp16: true },
  );
  const [start, before] = [performance.now(), process.memoryUsage.rss()];
  const { kernels } = await model.report({ x: Tensor.zeros(f32, [8, 32], cpu) });
  const [seconds, mebibytes] = [
    (performance.now() - start) / 1e3,
    (process.resourceUsage().maxRSS * 1024 - before) / 2 ** 20,
  ];
  return `${nodes} nodes: ${seconds.toFixed(1)} s, ${mebibytes.toFixed(0)} MiB, ${kernels.length} launches`;
}

const [size] = process.argv.slice(2);
if (size) console.log(await measure(Number(size)));
else
  for (const nodes of [2000, 6000, 20_000])
    execFileSync(process.execPath, [...process.execArgv, fileURLToPath(import.meta.url), `${nodes}`], {
      stdio: "inherit",
    });
