import assert from "node:assert/strict";
import fc from "fast-check";
import { jsonLines, ListSplitter } from "../../../shared/kube/api/json-stream";

const tricky = fc.string({ unit: fc.constantFrom('"', "\\", "{", "}", "[", "]", ",", "\n", "é", "😀", "a") });
const item = fc.dictionary(
  tricky,
  fc.oneof(tricky, fc.array(fc.record({ text: tricky }, { noNullPrototype: true }))),
  {
    noNullPrototype: true,
  },
);
const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });

function chunksOf(text: string, chunkSizes: number[]) {
  const bytes = Buffer.from(text);
  const chunks = [];
  for (let at = 0; at < bytes.length; at += chunks.at(-1).length) {
    chunks.push(bytes.subarray(at, at + chunkSizes[chunks.length % chunkSizes.length]));
  }
  return chunks;
}

describe("reading JSON as it arrives", () => {
  it("splits a list into the same items wherever its chunks end", () => {
    const property = fc.property(fc.array(item), sizes, fc.boolean(), (items, chunkSizes, itemsFirst) => {
      const metadata = { resourceVersion: "7", continue: '"[{' };
      const text = JSON.stringify(
        itemsFirst ? { items, metadata } : { metadata, items },
        null,
        itemsFirst ? 1 : 0,
      );
      const seen = [];
      const splitter = new ListSplitter((one) => seen.push(one));
      for (const chunk of chunksOf(text, chunkSizes)) splitter.write(chunk);
      assert.deepEqual(seen, items);
      assert.deepEqual(splitter.end(), { metadata, items: [] });
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it("refuses a list that stops early at any byte, without quoting it", () => {
    const text = JSON.stringify({ metadata: {}, items: [{ data: "hunter2" }, { data: "x" }] });
    for (let length = 0; length < text.length; length++) {
      const splitter = new ListSplitter(() => {});
      splitter.write(Buffer.from(text.slice(0, length)));
      assert.throws(() => splitter.end(), { message: "the server's answer was cut short or is not JSON" });
    }
  });

  it("reads a watch's lines wherever its chunks end, and drops a half line", async () => {
    const property = fc.asyncProperty(fc.array(item), sizes, async (events, chunkSizes) => {
      const text = `${events.map((event) => `${JSON.stringify(event)}\n`).join("")}{"half`;
      const seen = [];
      for await (const event of jsonLines(chunksOf(text, chunkSizes))) seen.push(event);
      assert.deepEqual(seen, events);
    });
    await fc.assert(property, { seed: 2, numRuns: 50 });
  });
});
