/**
 * An embedding service on loopback, by all-MiniLM-L6-v2:
 *
 *   tsx examples/serve/main.ts [--port N] [--device NAME] [--folder DIR]
 *   curl localhost:8080/embed --json '{ "texts": ["How do I bake bread?"] }'
 *
 * On a card it compiles for every size of batch before it listens. SIGINT or SIGTERM stops it, once it has answered the requests that it has taken.
 */
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { parseArgs } from "node:util";
import { batching } from "./batching.ts";
import { loadEncoder, mostRows } from "./encoder.ts";
import { embeddingServer } from "./server.ts";

const { values } = parseArgs({
  options: { port: { type: "string", default: "8080" }, device: { type: "string" }, folder: { type: "string" } },
});

const encoder = await loadEncoder(values);
// Only a card has `info`.
if (encoder.device.info) await encoder.warmUp();
const server = embeddingServer(encoder.tokenise, batching(encoder.embed, mostRows));
await once(server.listen(Number(values.port), "127.0.0.1"), "listening");
console.log(`listening on http://127.0.0.1:${(server.address() as AddressInfo).port}/embed`);

await Promise.race(["SIGINT", "SIGTERM"].map((signal) => once(process, signal)));
await once(server.close(), "close");
encoder.dispose();
