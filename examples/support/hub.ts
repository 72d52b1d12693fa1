/** A model's files, from a folder that is laid out as its repository is, or else from huggingface.co. */
import { existsSync } from "node:fs";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";

interface Index {
  readonly weight_map: Readonly<Record<string, string>>;
}

export class ModelFiles {
  readonly #repository: string;
  readonly #folder: string | undefined;

  constructor(repository: string, folder?: string) {
    this.#repository = repository;
    this.#folder = folder;
  }

  /** With no folder given, the file is downloaded once. */
  async path(name: string): Promise<string> {
    const cache = process.env.TILEWRIGHT_CACHE || join(homedir(), ".cache/tilewright");
    const path = join(this.#folder ?? join(cache, this.#repository), name);
    if (existsSync(path)) return path;
    if (this.#folder) throw new Error(`${this.#folder} has no ${name}`);
    const response = await fetch(`https://huggingface.co/${this.#repository}/resolve/main/${name}`);
    if (!response.ok || !response.body)
      throw new Error(`${name} could not be downloaded: ${response.status} ${response.statusText}`);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(`${path}.${process.pid}`, response.body);
    await rename(`${path}.${process.pid}`, path);
    return path;
  }

  async json<Content = object>(name: string): Promise<Content> {
    return JSON.parse(await readFile(await this.path(name), "utf8"));
  }

  /** The files of weights: one, or the shards that an index lists. */
  async weightPaths(): Promise<string[]> {
    try {
      return [await this.path("model.safetensors")];
    } catch (error) {
      const index = await this.json<Index>("model.safetensors.index.json").catch(() => Promise.reject(error));
      const shards = new Set(Object.values(index.weight_map).map((name) => basename(name)));
      return await Promise.all([...shards].map((name) => this.path(name)));
    }
  }

  async tokenizer(): Promise<Tokenizer> {
    return new Tokenizer(await this.json("tokenizer.json"), await this.json("tokenizer_config.json"));
  }
}
