import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { batching } from "./batching.ts";
import { embeddingServer } from "./server.ts";

test("items that arrive together share a batch, up to its size, and a failure is its own batch's alone", async () => {
  const batches = [];
  const double = batching(async (items) => {
    batches.push([...items]);
    if (items.includes(4)) throw new Error("four");
    return items.map((item) => 2 * item);
  }, 3);
  const results = await Promise.allSettled([1, 2, 3, 4, 5, 6, 7].map(double));
  expect(results.map(({ value }) => value)).toEqual([2, 4, 6, undefined, undefined, undefined, 14]);
  expect(await double(8)).toBe(16);
  expect(batches).toEqual([[1, 2, 3], [4, 5, 6], [7], [8]]);
});

test.for([
  [200, '{ "texts": ["ab", ""] }', '{"vectors":[[2],[0]]}'],
  [200, '\uFEFF{ "texts": [] }', '{"vectors":[]}'],
  [400, '{ "texts": "ab" }', "a list of at most 1024 strings"],
  [400, "null", "a list of at most 1024 strings"],
  [400, "{ texts", "JSON"],
  [400, '{ "texts": ["too long"] }', "8 tokens"],
  [413, " ".repeat(2 ** 20 + 1), "at most 1048576 bytes"],
])("case %#: a request is answered with %i", async ([status, body, text]) => {
  function tokenise({ length }) {
    if (length > 4) throw new RangeError(`${length} tokens`);
    return [length];
  }
  const server = embeddingServer(tokenise, async (ids) => ids);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const response = await fetch(`http://127.0.0.1:${server.address().port}/embed`, { method: "POST", body });
  expect([response.status, await response.text()]).toEqual([status, expect.stringContaining(text)]);
});
