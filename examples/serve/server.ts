/** POST /embed takes { "texts": [...] }, and gives { "vectors": [...] } or { "error": "..." }. */
import { createServer, type IncomingMessage, type Server } from "node:http";
import { json } from "node:stream/consumers";

const mostBytes = 2 ** 20;
const mostTexts = 1024;

type Answer = readonly [status: number, body: object];

export function embeddingServer(
  tokenise: (text: string) => number[],
  embed: (ids: number[]) => Promise<number[]>,
): Server {
  async function answer(request: IncomingMessage): Promise<Answer> {
    if (request.method !== "POST" || request.url !== "/embed") return [404, { error: "the service is POST /embed" }];
    const length = request.headers["content-length"];
    if (length === undefined) return [411, { error: "a request states its Content-Length" }];
    if (Number(length) > mostBytes) return [413, { error: `a request has at most ${mostBytes} bytes` }];
    const { texts } = ((await json(request)) ?? {}) as { texts?: unknown };
    if (!Array.isArray(texts) || texts.length > mostTexts || texts.some((text) => typeof text !== "string"))
      return [400, { error: `"texts" is a list of at most ${mostTexts} strings` }];
    // A text that is too long is refused before it can join the texts of other requests.
    return [200, { vectors: await Promise.all(texts.map(tokenise).map(embed)) }];
  }

  const failure = (error: Error): Answer => [
    error instanceof SyntaxError || error instanceof RangeError ? 400 : 500,
    { error: error.message },
  ];

  const server = createServer(async (request, response) => {
    const [status, body] = await answer(request).catch(failure);
    // A connection that is kept alive would hold up the stop.
    if (!server.listening) response.setHeader("connection", "close");
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  return server;
}
