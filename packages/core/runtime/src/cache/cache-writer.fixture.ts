/** As a process of its own, with a folder and a byte as its arguments, this writes one entry until it is killed. */
import { fileURLToPath } from "node:url";
import { BinaryCache, type BinaryKey, type CompiledBinary } from "./cache.ts";

export const contested: BinaryKey = { source: "contested", options: [], target: "sm_80", compiler: "cc 1.0" };

export const entryOf = (byte: number): CompiledBinary => ({
  binary: new Uint8Array(2 ** 21).fill(byte),
  assembly: "",
  log: `${byte}`,
});

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [cache, entry] = [new BinaryCache(process.argv[2]), entryOf(Number(process.argv[3]))];
  cache.put(contested, entry);
  process.send?.("written");
  setInterval(() => cache.put(contested, entry)).unref();
  process.channel?.ref();
}
