/**
 * A model's repository on Hugging Face's hub, through the cache that its Python library also uses. `HF_HOME`, `HF_HUB_CACHE`,
 * `HF_ENDPOINT` and `HF_TOKEN` mean what they do there.
 *
 * The library's `downloadFileToCacheDir` asks the hub even for a file that it has, and by a POST, which mirrors refuse.
 */
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { mkdir, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { downloadFile, getHFHubCachePath, getRepoFolderName, HUB_URL, listFiles, modelInfo } from "./huggingface.mjs";

const textIn = (path: string): string | undefined => (existsSync(path) ? readFileSync(path, "utf8").trim() : undefined);

/** The file appears only once it is whole. */
async function store(path: string, contents: string | Blob): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const draft = `${path}.${randomUUID()}.incomplete`;
  try {
    await writeFile(draft, typeof contents === "string" ? contents : contents.stream());
    if (contents instanceof Blob && (await stat(draft)).size !== contents.size) throw new Error(`${path} came cut off`);
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}

export class Repository {
  readonly #name: string;
  readonly #cache: string;
  readonly #access = {
    hubUrl: process.env.HF_ENDPOINT?.replace(/\/+$/, "") || HUB_URL,
    // `hf auth login` leaves its token beside the cache.
    accessToken: process.env.HF_TOKEN || textIn(join(process.env.HF_HOME ?? dirname(getHFHubCachePath()), "token")),
  };

  constructor(name: string) {
    this.#name = name;
    this.#cache = join(getHFHubCachePath(), getRepoFolderName({ type: "model", name }));
  }

  /** Where the file lies in the cache, or undefined if the repository has none. The hub is asked only the first time. */
  async find(name: string): Promise<string | undefined> {
    const revision = await this.#revision();
    const [path, absence] = ["snapshots", ".no_exist"].map((kind) => join(this.#cache, kind, revision, name));
    if (existsSync(path)) return path;
    if (existsSync(absence)) return undefined;
    const blob = await this.#download(name, revision);
    await (blob ? store(path, blob) : store(absence, ""));
    return blob && path;
  }

  /** All files come from the commit that the first one did. */
  async #revision(): Promise<string> {
    const reference = join(this.#cache, "refs/main");
    const known = textIn(reference);
    if (known) return known;
    const { sha } = await modelInfo({ ...this.#access, name: this.#name, revision: "main", additionalFields: ["sha"] });
    await store(reference, sha);
    return sha;
  }

  async #download(path: string, revision: string): Promise<Blob | undefined> {
    const request = { ...this.#access, repo: this.#name, revision };
    for await (const entry of listFiles({ ...request, recursive: true })) {
      if (entry.path !== path) continue;
      const url = `${request.hubUrl}/${this.#name}/resolve/${revision}/${encodeURI(path)}`;
      const downloadInfo = { url, size: entry.size, etag: entry.oid ?? "" };
      return (await downloadFile({ ...request, path, downloadInfo })) ?? undefined;
    }
    return undefined;
  }
}
