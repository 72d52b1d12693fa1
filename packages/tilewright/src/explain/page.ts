import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import type { Explanation } from "./explanation.ts";

/** The build puts the viewer beside the command. */
const built = (name: string): string => readFileSync(new URL(name, import.meta.url), "utf8");

/** One file that fetches nothing. No text of the user's is in its markup: all is in the data, which the viewer shows as text. */
export function pageOf(explanation: Explanation): string {
  const [script, style] = [built("viewer.js"), built("viewer.css")];
  const hashOf = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src ${hashOf(script)}; style-src ${hashOf(style)}">
<title>Tilewright</title>
<style>${style}</style>
<body><noscript>This page is drawn by the JavaScript that it holds.</noscript>
<script id="explanation" type="application/gzip">${gzipSync(JSON.stringify(explanation)).toString("base64")}</script>
<script type="module">${script}</script>
</body>
</html>
`;
}
