/** A model's files, from a folder that is laid out as its repository is, or else from the hub. */
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { Repository } from "./hub.ts";
import { Tokenizer } from "./huggingface.mjs";

interface Index {
  readonly weight_map: Readonly<Record<string, string>>;
}

export class ModelFiles {
  readonly name: string;
  /** Undefined if the model has no such file. */
  readonly find: (name: string) => Promise<string | undefined>;

  constructor(repository: string, folder?: string) {
    this.name = folder ?? repository;
    this.find =
      folder === undefined
        ? (name) => new Repository(repository).find(name)
        : async (name) => [join(folder, name)].find((path) => existsSync(path));
  }

  async path(name: string): Promise<string> {
    const path = await this.find(name);
    if (path === undefined) throw new Error(`${this.name} has no ${name}`);
    return path;
  }

  async text(name: string): Promise<string> {
    return new TextDecoder().decode(await readFile(await this.path(name)));
  }

  async json<Content = object>(name: string): Promise<Content> {
    const text = await this.text(name);
    try {
      return JSON.parse(text);
    } catch (error) {
      throw new Error(`${name} of ${this.name} is not JSON: it starts ${JSON.stringify(text.slice(0, 40))}`, {
        cause: error,
      });
    }
  }

  /** What `readSafetensors` takes: the one file of weights, or the index of the shards, which then lie beside it. */
  async weights(): Promise<string> {
    const [single, index] = ["model.safetensors", "model.safetensors.index.json"];
    if ((await this.find(single)) || !(await this.find(index))) return this.path(single);
    const shards = new Set(Object.values((await this.json<Index>(index)).weight_map));
    await Promise.all([...shards].map((shard) => this.path(basename(shard))));
    return this.path(index);
  }

  async tokenizer(): Promise<Tokenizer> {
    return new Tokenizer(await this.json("tokenizer.json"), await this.json("tokenizer_config.json"));
  }
}
