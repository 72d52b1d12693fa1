/** What tuning found, as one JSON file for each key, named by the key's hash. */
import { createHash } from "node:crypto";
import { join } from "node:path";
import * as z from "zod";
import { cacheFolder, readEntry, writeEntry } from "../cache/cache-folder.ts";
import type { TensorFacts } from "../signature.ts";
import { configurationSchema } from "./space.ts";

/** All that decides which configuration is best. */
export interface TuningKey {
  readonly kernel: string;
  /** Any text that changes when the kernel or its space does. Only its hash is kept. */
  readonly source: string;
  readonly card: string;
  readonly bucket: Readonly<Record<string, number>>;
  readonly facts: readonly TensorFacts[];
}

const version = 1;

/** A file keeps so many of its latest checks. */
const mostChecks = 256;

const resultSchema = z.object({ configuration: configurationSchema, milliseconds: z.number().nonnegative() });
const checkSchema = resultSchema.extend({ call: z.string(), program: z.string() });
const entrySchema = resultSchema.extend({ version: z.literal(version), checked: z.array(checkSchema).optional() });

/** One call for which a configuration was seen to be right, and the hash of the program that it then gave. */
export type CheckedCall = Readonly<z.infer<typeof checkSchema>>;

/** The winner of the latest search under a key, which is a guess for any call that is not among the `checked`. */
export type TuningEntry = Readonly<Omit<z.infer<typeof entrySchema>, "version">>;

/** Sizes up to the same power of two share a file. */
export const bucketOf = (size: number): number => (size <= 1 ? size : 2 ** Math.ceil(Math.log2(size)));

export class TuningStore {
  readonly #folder: string;

  constructor(folder: string = cacheFolder()) {
    this.#folder = join(folder, `tuning-${version}`);
  }

  pathOf({ kernel, source, card, bucket, facts }: TuningKey): string {
    const hash = createHash("sha256").update(JSON.stringify([kernel, source, card, bucket, facts]));
    return join(this.#folder, `${hash.digest("hex")}.json`);
  }

  /** An entry that is damaged, or of another version, is as good as none. */
  get(key: TuningKey): TuningEntry | undefined {
    const text = readEntry(this.pathOf(key))?.toString();
    return text === undefined ? undefined : entrySchema.safeParse(parseJson(text)).data;
  }

  /** Says whether the disk took it. The kernel, the card and the bucket are written for a person to read. */
  put(key: TuningKey, { configuration, milliseconds, checked }: TuningEntry): boolean {
    const { kernel, card, bucket } = key;
    const entry = { version, kernel, card, bucket, configuration, milliseconds, checked: checked?.slice(-mostChecks) };
    return writeEntry(this.pathOf(key), `${JSON.stringify(entry, null, 2)}\n`);
  }
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
