import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

export const chromiumPath: string | undefined = ["chromium-headless-shell", "chromium", "google-chrome"]
  .flatMap((name) => (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name)))
  .find((path) => existsSync(path));
