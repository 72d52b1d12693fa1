// A program of transformers.js, which prints its results. `install` runs it as it is, and with Tilewright imported first.
import { env, pipeline } from "@huggingface/transformers";

env.cacheDir = "models";
const sentences = ["How do I bake bread?", "Knead the dough, then let it rise for an hour."];
const results = {};
for (const dtype of ["fp32", "q8"]) {
  const extract = await pipeline("feature-extraction", "Xenova/all-MiniLM-L6-v2", { dtype });
  results[dtype] = [...(await extract(sentences, { pooling: "mean", normalize: true })).data];
}

const transcribe = await pipeline("automatic-speech-recognition", "Xenova/whisper-tiny", { dtype: "fp32" });
const chirp = Float32Array.from({ length: 32000 }, (_, at) => 0.3 * Math.sin(at / 9 + (at / 900) ** 2));
results.speech = (await transcribe(chirp, { language: "en", max_new_tokens: 6 })).text;
console.log(JSON.stringify(results));
