/** The cache's files. They only save time, so one that cannot be read is a miss, and one that cannot be written is dropped. */
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { devNull, homedir } from "node:os";
import { dirname, join } from "node:path";

export function cacheFolder(): string {
  const { TILEWRIGHT_CACHE, XDG_CACHE_HOME } = process.env;
  // A container's user may have no home. Nothing can be written under the null device, so there is then no cache.
  return (
    TILEWRIGHT_CACHE || join(XDG_CACHE_HOME || join(unlessTheDiskFails(homedir) ?? devNull, ".cache"), "tilewright")
  );
}

function unlessTheDiskFails<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (error instanceof Error && "syscall" in error) return undefined;
    throw error;
  }
}

export const readEntry = (path: string): Buffer | undefined => unlessTheDiskFails(() => readFileSync(path));

export const markAsUsed = (path: string): void => unlessTheDiskFails(() => utimesSync(path, new Date(), new Date()));

/** Says whether it could. Renaming is atomic, so readers and rival writers see a whole entry or none. */
export function writeEntry(path: string, content: string | Uint8Array): boolean {
  const draft = join(dirname(path), `${randomUUID()}.part`);
  const isWritten = unlessTheDiskFails(() => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(draft, content);
    renameSync(draft, path);
    return true;
  });
  if (existsSync(draft)) unlessTheDiskFails(() => rmSync(draft));
  return isWritten ?? false;
}
