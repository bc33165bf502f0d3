import assert from "node:assert/strict";
import * as v from "valibot";
import { Ledger } from "../../../agent/engine/ledger/ledger";
import { ApiError } from "../../../shared/kube/errors";
import { decode, ShardContent, shardName } from "../../../shared/ledger/format";

describe("a ledger shard that is deleted under the agent", () => {
  const name = shardName("notes", "key");
  let secrets;
  let ledger;
  let notes;

  beforeEach(async () => {
    secrets = new Map();
    let writes = 0;
    const send = async ({ verb, target, body }) => {
      const live = secrets.get(target.name);
      if ((verb === "create") === Boolean(live))
        return { outcome: "failed", error: new ApiError(live ? 409 : 404, undefined) };
      const resourceVersion = String(++writes);
      const uid = live?.metadata.uid ?? `uid-${writes}`;
      const object = { ...body, metadata: { ...body.metadata, uid, resourceVersion } };
      secrets.set(target.name, object);
      return { outcome: "written", object };
    };
    ledger = new Ledger({
      client: { listAll: async () => [], get: async (secret) => secrets.get(secret.name) },
      discovery: { resolve: async () => ({}) },
      writer: { send, waitForBurst: async () => {} },
      findings: { publish() {} },
      ownNamespace: "undrift",
      dryRun: false,
    });
    notes = ledger.section("notes", v.string());
    await ledger.open();
    await notes.commit("key", "first");
    const { metadata } = secrets.get(name);
    secrets.delete(name);
    ledger.noticeDeletion({ kind: "Secret", ...metadata });
  });
  afterEach(() => ledger.close());

  const stored = () => decode(secrets.get(name), ShardContent).content.records;

  it("is written again from memory", async () => {
    await ledger.open();
    assert.deepEqual(stored(), { key: "first" });
  });

  for (const last of ["third", undefined]) {
    it(`keeps a waiting ${last ? "change" : "deletion"} if a commit has brought it back first`, async () => {
      await notes.commit("key", "second");
      notes.set("key", last);
      await ledger.open();
      assert.deepEqual([notes.get("key"), stored().key], [last, last]);
    });
  }
});
