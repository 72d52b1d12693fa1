import manifest from "../../../package.json" with { type: "json" };

export const version: string = manifest.version;

/** What users may import, such as `tilewright/ir`, and the name of its bundle. */
export const publicEntries: ReadonlyMap<string, string> = new Map(
  Object.keys(manifest.exports)
    .filter((path) => !path.endsWith(".json"))
    .map((path) => [`tilewright${path.slice(1)}`, path.slice(2) || "index"]),
);
