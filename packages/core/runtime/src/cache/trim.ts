/** Keeps a folder of the cache to its size, by removing the entries that were used longest ago. */
import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { Refusal } from "@core/ir";

/** Entries, and the drafts of writers that were killed. Whatever else lies in the folder is not ours. */
const ownName = /^[\da-f]{64}$|^[\da-f-]{36}\.part$/;

/** Of each folder. */
export function mostBytes(): number {
  const { TILEWRIGHT_CACHE_MB: stated } = process.env;
  const megabytes = stated ? Number(stated) : 1000;
  if (!(megabytes >= 0))
    throw new Refusal(`TILEWRIGHT_CACHE_MB is a number of megabytes, not ${JSON.stringify(stated)}`);
  return megabytes * 1e6;
}

export async function trim(folder: string, most: number): Promise<void> {
  const paths = (await readdir(folder)).filter((name) => ownName.test(name)).map((name) => join(folder, name));
  // Another process may be trimming too.
  const listed = await Promise.allSettled(paths.map(async (path) => ({ path, ...(await stat(path)) })));
  const entries = listed.flatMap((each) => (each.status === "fulfilled" ? [each.value] : []));
  let total = 0;
  for (const { path, size } of entries.sort((a, b) => b.mtimeMs - a.mtimeMs)) {
    total += size;
    if (total > most) await rm(path, { force: true });
  }
}

/** For each folder, what this process has written there since it last trimmed it. */
const written = new Map<string, number>();

/** Trims in the background, after a process's first write and after each sixteenth of the size. */
export function trimAfterWriting(folder: string, bytes: number): void {
  const [most, since] = [mostBytes(), (written.get(folder) ?? Infinity) + bytes];
  const isDue = since > most / 16;
  written.set(folder, isDue ? 0 : since);
  // A folder that cannot be trimmed only takes room.
  if (isDue) trim(folder, most).catch(() => {});
}
