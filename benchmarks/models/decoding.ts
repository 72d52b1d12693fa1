/** Times the decoder of `examples/generate` against `torch.compile`, on random weights. README.md says how to use it. */
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { cudaDevice } from "@backend/cuda";
import { summarizeTimes } from "@core/runtime";
import { bf16, cpu, readNpy, readSafetensors } from "tilewright";
import { decoder } from "../../examples/generate/llama.ts";
import { alternate } from "../harness/benchmark.ts";
import { modelTolerance, relativeError } from "../harness/relative-error.ts";
import { Peer } from "../peers/peer.ts";
import type { Row } from "../report/rows.ts";
import { formatRow, heading } from "../report/table.ts";

/** The library's ways of computing attention. Each is compiled in a process of its own, and the faster counts. */
const attentions = ["sdpa", "eager"];
const prompt = Array.from({ length: 256 }, (_, at) => (at * 7919) % 30000);
const [length, timing] = [512, { runs: 123, warmups: 5 }];
const device = cudaDevice();

async function race(name: string, peers: readonly Peer[], folder: string): Promise<Row> {
  const config = JSON.parse(readFileSync(join(folder, "config.json"), "utf8"));
  using model = await decoder(config, readSafetensors(join(folder, "model.safetensors"), cpu), {
    device,
    length,
    cached: bf16,
  });
  const first = prompt.map(model.step)[prompt.length - 1];
  const error = relativeError(model.logits, readNpy(join(folder, "logits.npy"), cpu));
  if (!(error <= modelTolerance)) return { name, failure: `wrong: the relative error is ${error.toPrecision(2)}` };
  const ourSide = (): number[] => {
    let token = first;
    return Array.from({ length: timing.warmups + timing.runs }, (_, at) => {
      const start = performance.now();
      token = model.step(token, prompt.length + at);
      return performance.now() - start;
    }).slice(timing.warmups);
  };
  const sides = await alternate([ourSide, ...peers.map((peer) => () => peer.ask("time", timing))], 5);
  const [ours, ...others] = sides.map((side) => summarizeTimes(side).median);
  const theirs = Math.min(...others);
  return {
    name,
    peer: `compiled, with ${attentions[others.indexOf(theirs)]} attention`,
    ours,
    theirs,
    note: `error ${error.toPrecision(2)}`,
  };
}

const entries = ["SmolLM2-135M", "Llama-3.2-1B"].map((model) => ({
  model,
  peers: attentions.map(() => new Peer("decoding_peer.py")),
  folder: mkdtempSync(join(tmpdir(), "tilewright-")),
}));
try {
  await Promise.all(
    entries.flatMap(({ model, peers, folder }) =>
      peers.map((peer, at) =>
        peer.ask("decoder", { model, attention: attentions[at], prompt, length, folder: at === 0 ? folder : null }),
      ),
    ),
  );
  console.log(`${device.info.name}\n${heading}`);
  for (const { model, peers, folder } of entries) {
    const row = await race(`${model}, a token`, peers, folder);
    console.log(formatRow(row));
    if ("failure" in row) process.exitCode = 1;
  }
} finally {
  for (const { peers, folder } of entries) {
    for (const peer of peers) peer.close();
    rmSync(folder, { recursive: true });
  }
}
