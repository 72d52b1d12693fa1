/** A model's files, from a folder that is laid out as its repository is, or else from huggingface.co. */
import { existsSync } from "node:fs";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";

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
    if (this.#folder || existsSync(path)) return path;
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

  async tokenizer(): Promise<Tokenizer> {
    return new Tokenizer(await this.json("tokenizer.json"), await this.json("tokenizer_config.json"));
  }
}
