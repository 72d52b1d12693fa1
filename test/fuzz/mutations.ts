/** Damages what we parse ourselves. Each reader must then give a result or a refusal, and nothing else. */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { print } from "@core/ir";
import { block } from "@dialect/gpu-layout";
import { Elements, graphText, optimiseGraph, parseOnnx, sourceFromText } from "@frontend/graph";
import { cpu, f16, f32, i64, readNpy, readSafetensors, Tensor, writeNpy, writeSafetensors } from "tilewright";
import { matmul } from "../../examples/matmul.ts";
import { readLayout } from "../../packages/tilewright/src/layouts/read.ts";
import { Dice } from "./dice.ts";

export interface Format {
  readonly name: string;
  /** A sound file. */
  readonly sample: Buffer;
  /** Where damage can matter, if not everywhere. */
  readonly places?: readonly number[];
  read(bytes: Buffer): unknown;
}

function inFile<Result>(use: (path: string) => Result): Result {
  const folder = mkdtempSync(join(tmpdir(), "tilewright-"));
  try {
    return use(join(folder, "file"));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const tensorFile = (name: string, write: (path: string) => void, read: (path: string) => unknown): Format => ({
  name,
  sample: inFile((path) => {
    write(path);
    return readFileSync(path);
  }),
  read: (bytes) =>
    inFile((path) => {
      writeFileSync(path, bytes);
      return read(path);
    }),
});

const textFile = (name: string, text: string, read: (text: string) => unknown): Format => ({
  name,
  sample: Buffer.from(text),
  read: (bytes) => read(`${bytes}`),
});

/** `model` is the bytes of an ONNX file with one input, [2, 3, 16, 16]. */
export function formats(model: Buffer): Format[] {
  const [a, b] = [Tensor.random(f16, [2, 3], cpu), Tensor.zeros(i64, [2], cpu)];
  const given = [{ shape: [2, 3, 16, 16], elements: () => new Elements(f32, new Uint8Array(4 * 1536)) }];
  const blocked =
    "#ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>";
  const graph = graphText(parseOnnx(model).specialise(given));
  const isStructure = (text: Buffer) =>
    [...text.keys()].filter((at) => /[^A-Za-z0-9+/]/.test(text.toString("latin1", Math.max(0, at - 12), at + 12)));
  return [
    textFile("block text", print(matmul().program(cpu.target)), block.parseProgram),
    {
      ...textFile("graph text", graph, (text) => sourceFromText(text, "graph")),
      places: isStructure(Buffer.from(graph)),
    },
    textFile("a Triton layout", blocked, (text) => readLayout(text, [64, 64])),
    textFile("a layout", readLayout(blocked, [48, 64]).text, readLayout),
    tensorFile(
      "npy",
      (path) => writeNpy(path, a),
      (path) => readNpy(path, cpu).toArray(),
    ),
    tensorFile(
      "safetensors",
      (path) => writeSafetensors(path, { a, b }),
      (path) => readSafetensors(path, cpu),
    ),
    {
      name: "ONNX",
      sample: model,
      // Its nodes come before its weights, and its inputs after.
      places: [...model.keys()].filter((at) => at < 1400 || at > model.length - 700),
      read(bytes) {
        const source = parseOnnx(bytes);
        const fits = source.inputs.length === 1 && source.inputs[0].shape?.length === 4;
        return fits && optimiseGraph(source.specialise(given));
      },
    },
  ];
}

const oddNumbers = ["0", "-1", "1", "3", "65536", "2147483648", "99999999999999999999", "1e400", "0.5"];

export function mutated({ sample, places }: Format, seed: number): Buffer {
  const dice = new Dice(seed);
  const place = (): number => (places ? dice.pick(places) : dice.below(sample.length));
  const [at, other, length] = [place(), place(), 1 + dice.below(12)];
  const spliced = (removed: number, added: Uint8Array | string): Buffer =>
    Buffer.concat([sample.subarray(0, at), Buffer.from(added), sample.subarray(at + removed)]);
  const digits = /^(\D*)\d+/.exec(sample.toString("latin1", at, at + 200));
  return dice.pick([
    () => spliced(1, Uint8Array.of(dice.below(256))),
    () => spliced(1, Uint8Array.of(sample[at] ^ (1 << dice.below(8)))),
    () => spliced(1, Uint8Array.of(sample[at] + dice.pick([-1, 1]))),
    () => spliced(length, ""),
    () => spliced(dice.pick([0, length]), sample.subarray(other, other + length)),
    () => spliced(digits?.[0].length ?? 0, Buffer.from((digits?.[1] ?? "") + dice.pick(oddNumbers), "latin1")),
    () => sample.subarray(0, at),
  ])();
}
