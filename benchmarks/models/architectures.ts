/** Times many architectures against `torch.compile`, to find where speed falls off. README.md says how to use it. */
import { join } from "node:path";
import { cpu, loadModel, readNpy } from "tilewright";
import { floorsOf } from "../harness/profile.ts";
import { timing, wallTimes } from "./cases.ts";
import { checked, type Entry, runRaces } from "./races.ts";

/** The keys of `ARCHITECTURES` in architectures_peer.py, each with its batch. */
const batches = {
  "ConvNeXt-T": 32,
  "EfficientNet-B0": 32,
  MobileNetV2: 32,
  "MobileNetV3-L": 32,
  "RegNetY-1.6GF": 32,
  "ResNeXt-50": 32,
  "DenseNet-121": 32,
  "Inception-v3": 32,
  "VGG-16": 32,
  "Swin-T": 32,
  "DeiT-S": 32,
  "Mixer-B": 32,
  "MobileViT-S": 32,
  "SegFormer-B0": 8,
  DeepLabV3: 4,
  "Whisper-base encoder": 4,
  "wav2vec2-base": 4,
  "HiFi-GAN": 1,
  "BERT-base, padded": 32,
  "DistilBERT, padded": 32,
  "ModernBERT, padded": 8,
  "MPNet, padded": 32,
  "T5-small encoder, padded": 32,
  "Qwen3-0.6B": 1,
  "CLIP text encoder": 32,
  "VQ-VAE decoder": 4,
};

const entryOf = (name: string, batch: number, half = true): Entry => ({
  name: `${name} x${batch}${half ? "" : ", in f32"}`,
  script: "architectures_peer.py",
  async open({ device, folder, peer, isSmall, isAlone }) {
    const names = await peer.ask("write_architecture", { name, batch: isSmall ? 2 : batch, folder });
    const inputs = Object.fromEntries(names.map((input) => [input, readNpy(join(folder, `${input}.npy`), device)]));
    const model = await loadModel(join(folder, "model.onnx"), { device, fp16: half });
    const hasPeer = !isSmall && !isAlone;
    const [outputs] = await Promise.all([model.run(inputs), hasPeer && peer.ask("open_architecture", { half })]);
    const note = checked(outputs.y, readNpy(join(folder, "y.npy"), cpu));
    const queue = await model.prepare(inputs, { outputs });
    const theirs = { choose: () => peer.ask("choose", {}), side: () => peer.ask("time", timing) };
    const floors = () => floorsOf(join(folder, "model.onnx"), inputs, { fp16: half }, device);
    return { model, inputs, note, floors, ours: () => wallTimes(queue, device), ...(hasPeer && { theirs }) };
  },
});

const entries = Object.entries(batches).map(([name, batch]) => entryOf(name, batch));
await runRaces([...entries, entryOf("BERT-base, padded", 32, false)], "architectures");
