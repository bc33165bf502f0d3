import assert from "node:assert/strict";
import * as v from "valibot";
import { SavedEvents } from "../../../agent/trigger/sensor/event-store";
import { WorkloadRecord } from "../../../shared/features/reload/model/record";
import { OwnerRecord } from "../../../shared/features/rollout/plan/record";
import { decode, Root, ShardContent, shardName } from "../../../shared/ledger/format";
import { REASON_CATALOGS } from "../../../shared/protocol/reasons";
import { secret } from "../../lab/builders";
import { RELEASE_0_1_0 as release } from "../../lab/release";

describe("release 0.1.0, as recorded", () => {
  it("has no reason code that the catalogue has lost", () => {
    const codes = Object.values(REASON_CATALOGS).flatMap(({ title: _title, ...places }) =>
      Object.values(places).flatMap(Object.keys),
    );
    assert.deepEqual(
      release.recording("reasons").filter((code) => !codes.includes(code)),
      [],
    );
  });

  it("stored a ledger in which each record is found where it is looked for, and is read whole", () => {
    const schemas = { reload: WorkloadRecord, rollout: OwnerRecord, events: SavedEvents, ports: v.number() };
    const read = (json, schema) =>
      decode(secret("a/b", { "ledger.json": JSON.stringify(json) }, { type: "undrift.dev/ledger" }), schema)
        .content;
    const { "undrift-ledger": root, ...shards } = release.recording("ledger");
    assert.equal(read(root, Root).key, root.key);

    const sections = new Set();
    for (const [name, json] of Object.entries(shards)) {
      const section = name.split("-")[2];
      for (const [key, record] of Object.entries(read(json, ShardContent).records)) {
        assert.equal(shardName(section, key), name);
        assert.deepEqual(v.parse(schemas[section], record), record);
        sections.add(section);
      }
    }
    assert.deepEqual([...sections].sort(), ["events", "ports", "reload", "rollout"]);
  });
});
