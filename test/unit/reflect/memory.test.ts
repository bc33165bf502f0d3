import assert from "node:assert/strict";
import { inspect } from "node:util";
import { metaOf } from "../../../agent/engine/watch/meta";
import { SourceContents } from "../../../agent/reflect/source-contents";
import { ALLOWED, REFLECTS } from "../../../shared/features/reflect/annotations";
import { project } from "../../../shared/features/reflect/projection";
import { configMap } from "../../lab/builders";

const projected = (object) => project(object, metaOf(object, object));
const source = (name, data) => configMap(`infra/${name}`, data, { annotations: { [ALLOWED]: "true" } });

describe("what is kept of a source", () => {
  it("has no value, and does not grow with its keys", () => {
    const many = Object.fromEntries(Array.from({ length: 30_000 }, (_, n) => [`key-${n}`, "its-value"]));
    for (const data of [{ key: "its-value" }, many]) {
      const object = configMap("infra/a", data, {
        annotations: { [ALLOWED]: "true", [REFLECTS]: "infra/b" },
      });
      const kept = projected(object);
      assert.doesNotMatch(inspect(kept, { depth: null }), /its-value/);
      assert.deepEqual([kept.source.digests.size, kept.mirror.digests.size], [1, 1]);
    }
  });

  it("is the data of the latest few while mirrors are written, and never another version than was planned", async () => {
    const objects = Array.from({ length: 20 }, (_, n) => source(`s${n}`, { key: "x".repeat(900_000) }));
    const reads = [];
    const contents = new SourceContents(async ({ name }) => {
      reads.push(name);
      return source(name, { key: "changed" });
    });
    const sources = objects.map((object) => projected(object).source);
    for (const [n, object] of objects.entries()) contents.offer(sources[n], object);

    const [latest, ...dropped] = await Promise.all([19, 0, 0].map((n) => contents.of(sources[n])));
    assert.deepEqual([latest.data, dropped, reads], [objects[19].data, [undefined, undefined], ["s0"]]);
  });
});
