import assert from "node:assert/strict";
import * as v from "valibot";
import { Engine } from "../../../agent/engine/engine";
import { LedgerConflictError } from "../../../agent/engine/ledger/section";
import { LedgerFullError } from "../../../agent/engine/ledger/shard";
import { ApiClient } from "../../../shared/kube/api/api-client";
import { Credentials } from "../../../shared/kube/login/credentials";
import { shardName } from "../../../shared/ledger/format";
import { createLog } from "../../../shared/util/log";
import { agentRules, dataOf, encoded, secret, until, useLab } from "../../lab";

const type = "undrift.dev/ledger";

describe("the ledger", () => {
  const lab = useLab();
  let namespace: string;
  let account;
  const shardOf = (key) => `Secret ${namespace}/${shardName("notes", key)}`;
  const overwrite = (target, content) =>
    lab.kube.patch(target, { data: encoded({ "ledger.json": content }) });

  beforeEach(async () => {
    namespace = await lab.namespace("undrift");
    account = await lab.serviceAccount(`${namespace}/undrift`, { rules: agentRules() });
  });

  async function open(dryRun = false) {
    const client = new ApiClient(new Credentials({ kubeconfig: account.kubeconfig }), "test");
    const engine = new Engine(
      client,
      { ownNamespace: namespace, dryRun },
      createLog("error", "text", () => {}),
    );
    const notes = engine.ledger.section("notes", v.object({ text: v.string() }), (key) =>
      key.split("/").at(-2),
    );
    lab.defer(() => engine.stop().then(() => client.close()));
    await engine.ledger.open();
    return {
      engine,
      ledger: engine.ledger,
      notes,
      reasons: () => engine.findings.all().map(({ reason }) => reason),
    };
  }

  it("opens format 1", async () => {
    const key = Buffer.alloc(32, 7).toString("base64");
    const root = await lab.kube.create(
      secret(`${namespace}/undrift-ledger`, { "ledger.json": `{"version":1,"key":"${key}"}` }, { type }),
    );
    const shard = `{"version":1,"installation":"${root.metadata.uid}","records":{"a":{"text":"stored"}}}`;
    await lab.kube.create(secret(`${namespace}/undrift-ledger-notes-a`, { "ledger.json": shard }, { type }));

    const { ledger, notes, reasons } = await open();
    assert.deepEqual([notes.get("a"), notes.keys(), reasons()], [{ text: "stored" }, ["a"], []]);
    assert.equal(ledger.digest("text"), "hIPyC6aGqUTue0CF2Jj4g5");
  });

  it("stores many records in a few writes, and writes nothing for a value that it holds", async () => {
    const first = await open();
    const mark = await lab.audit.mark();
    for (let n = 0; n < 500; n++) first.notes.set(`key-${n}`, { text: `value ${n}` });
    await until(() => first.ledger.stored);
    assert.equal((await mark.writes(account)).length, 16);

    const second = await open();
    const again = await lab.audit.mark();
    await second.notes.commit("key-7", { text: "value 7" });
    await second.notes.commit("absent", undefined);
    assert.deepEqual([second.notes.keys().length, await again.writes(account)], [500, []]);
  });

  it("writes nothing for a record whose fields are only in another order", async () => {
    const { notes } = await open();
    await notes.commit("a", { text: "x", more: 1 });
    const mark = await lab.audit.mark();
    await notes.commit("a", { more: 1, text: "x" });
    assert.deepEqual(await mark.writes(account), []);
  });

  it("lets only one of two agents take a step, and loses neither's other records", async () => {
    const [one, other] = [await open(), await open()];
    const neighbour = Array.from({ length: 200 }, (_, n) => `key-${n}`).find(
      (key) => shardOf(key) === shardOf("step"),
    );
    await one.notes.commit("step", { text: "one" });
    other.notes.set(neighbour, { text: "kept" });
    await assert.rejects(other.notes.commit("step", { text: "other" }), LedgerConflictError);

    const { notes } = await open();
    assert.deepEqual(
      [other.notes.get("step"), notes.get("step"), notes.get(neighbour)],
      [{ text: "one" }, { text: "one" }, { text: "kept" }],
    );
  });

  for (const [content, advice] of [
    ["{broken", /unreadable/],
    ['{"version":2}', /newer Undrift/],
  ]) {
    it(`blocks what depends on a shard that holds ${content}, never writes it, and does the rest`, async () => {
      await (await open()).notes.commit("a", { text: "x" });
      await overwrite(shardOf("a"), content);

      const { notes, reasons } = await open();
      assert.match(notes.whyUnavailable("a").message, advice);
      assert.deepEqual([notes.whyUnavailable("b"), reasons()], [undefined, ["LedgerUnavailable"]]);
      await notes.commit("b", { text: "y" });
      await assert.rejects(notes.commit("a", { text: "z" }), advice);
      assert.equal(dataOf(await lab.kube.get(shardOf("a")))["ledger.json"], content);
    });
  }

  it("starts afresh beside another installation's shards, and says so", async () => {
    await (await open()).notes.commit("a", { text: "old" });
    await lab.kube.delete(`Secret ${namespace}/undrift-ledger`);

    const { notes, reasons } = await open();
    assert.deepEqual([notes.get("a"), reasons()], [undefined, ["FreshBaseline"]]);
    await notes.commit("a", { text: "new" });
    assert.deepEqual((await open()).notes.get("a"), { text: "new" });
  });

  it("writes a shard again that was deleted under it", async () => {
    const { notes } = await open();
    await notes.commit("a", { text: "first" });
    await lab.kube.delete(shardOf("a"));
    await notes.commit("a", { text: "second" });
    assert.deepEqual((await open()).notes.get("a"), { text: "second" });
  });

  it("restores a shard whose deletion it sees, unless the root went too", async () => {
    const { engine, notes } = await open();
    const type = { apiVersion: "v1", kind: "Secret" };
    const secrets = engine.watches.cache({ type, scope: [namespace], project: (_, { uid }) => uid });
    await engine.start();
    await notes.commit("a", { text: "kept" });
    await lab.kube.delete(shardOf("a"));
    const { metadata } = await until(() => lab.kube.find(shardOf("a")));
    assert.deepEqual((await open()).notes.get("a"), { text: "kept" });

    await until(() => secrets.get(metadata) === metadata.uid);
    const mark = await lab.audit.mark();
    await lab.kube.delete(`Secret ${namespace}/undrift-ledger`);
    await lab.kube.delete(shardOf("a"));
    await until(async () => (await mark.requests(account, { verb: "get", name: "undrift-ledger" })).length);
    await lab.audit.quiet(account, { during: 1000 });
    assert.deepEqual(await mark.writes(account), []);
  });

  it("fills a shard to its limit, and refuses more without losing anything", async () => {
    const { notes } = await open();
    await notes.commit("a", { text: "x".repeat(999_000) });
    assert.throws(() => notes.set("a", { text: "x".repeat(1_000_001) }), LedgerFullError);
    assert.equal(notes.get("a").text.length, 999_000);
    assert.equal((await open()).notes.get("a").text.length, 999_000);
  });

  /** Keys of one namespace that all fall in the shard of the key `a`. */
  const keysIn = (tenant) =>
    Array.from({ length: 4000 }, (_, n) => `${tenant}/${n}`).filter((key) => shardOf(key) === shardOf("a"));
  const large = { text: "x".repeat(10_000) };

  it("refuses only the namespace that is over its share, until it shrinks", async () => {
    const { notes } = await open();
    for (const tenant of ["greedy", "second", "third"]) {
      const fill = () => {
        for (const key of keysIn(tenant)) notes.set(key, large);
      };
      assert.throws(fill, new RegExp(`the namespace ${tenant} has used up its share`));
    }
    await notes.commit(keysIn("shop")[0], large);

    const again = (await open()).notes;
    const [next, ...others] = keysIn("greedy").reverse();
    assert.throws(() => again.set(next, large), LedgerFullError);
    for (const key of others) again.set(key, undefined);
    await again.commit(next, large);
  });

  it("has room for other namespaces in a shard that one has filled under release 0.1.0", async () => {
    await (await open()).notes.commit("a", { text: "" });
    const { installation } = JSON.parse(dataOf(await lab.kube.get(shardOf("a")))["ledger.json"]);
    const [held, next] = keysIn("greedy");
    const records = { [held]: { text: "x".repeat(999_970) } };
    await overwrite(shardOf("a"), JSON.stringify({ version: 1, installation, records }));

    const { notes } = await open();
    assert.equal(notes.get(held).text.length, 999_970);
    assert.throws(() => notes.set(next, { text: "" }), LedgerFullError);
    await notes.commit(keysIn("shop")[0], large);
    assert.deepEqual((await open()).notes.get(keysIn("shop")[0]), large);
  });

  for (const [damage, change] of [
    ["is truncated", (json) => json.slice(0, 40)],
    ["holds a record that cannot be read", (json) => json.replace('"text"', '"other"')],
  ]) {
    it(`runs what waited for a shard that ${damage}, once that shard is deleted`, async () => {
      await (await open()).notes.commit("a", { text: "x" });
      await overwrite(shardOf("a"), change(dataOf(await lab.kube.get(shardOf("a")))["ledger.json"]));
      const { engine, notes, reasons } = await open();
      engine.watches.cache({ type: { apiVersion: "v1", kind: "Secret" }, scope: [namespace], project() {} });
      const reconcile = (object) => ({
        findings: [notes.whyUnavailable("a") ?? []].flat().map((one) => ({ object, ...one })),
      });
      engine
        .controller({ name: "notes", feature: "agent", dependsOn: [], reconcile })
        .enqueue({ apiVersion: "v1", kind: "Pod", namespace, name: "a" });
      await engine.start();
      assert.ok(reasons().includes("LedgerUnavailable"));

      await lab.kube.delete(shardOf("a"));
      await until(() => reasons().length === 0);
      await notes.commit("a", { text: "afresh" });
    });
  }

  it("names the missing permission, and opens once it is granted", async () => {
    await account.grant({ rules: [] });
    const { notes } = await open();
    assert.match(notes.whyUnavailable("a").message, /RBAC lacks list on secrets/);
    await account.grant({ rules: agentRules() });
    await until(() => !notes.whyUnavailable("a"));
  });

  it("stays in memory in a dry run", async () => {
    const mark = await lab.audit.mark();
    const { notes } = await open(true);
    await notes.commit("a", { text: "x" });
    assert.deepEqual([notes.get("a"), await mark.writes(account)], [{ text: "x" }, []]);
  });
});
