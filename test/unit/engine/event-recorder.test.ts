import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { EventRecorder } from "../../../agent/engine/write/event-recorder";
import { Writer } from "../../../agent/engine/write/writer";

describe("an Event beside other writes", () => {
  const object = { apiVersion: "apps/v1", kind: "Deployment", namespace: "shop", name: "api", uid: "1" };
  const event = { object, type: "Normal", reason: "Reloaded", message: "restarted" };
  let recorded: number;
  let answerPatches: () => void;
  let writer: Writer;
  let events: EventRecorder;
  let namespace: { deleting: boolean };

  async function startPatches(count: number) {
    for (let n = 0; n < count; n++) void writer.send({ verb: "patch", target: object, cause: object });
    await nextTurn();
  }

  async function isSentAtOnce() {
    const before = recorded;
    void events.send(event);
    await nextTurn();
    return recorded > before;
  }

  beforeEach(() => {
    recorded = 0;
    const answered = new Promise((resolve) => {
      answerPatches = resolve;
    });
    const write = async ({ verb }) => {
      if (verb === "patch") await answered;
      else recorded++;
    };
    writer = new Writer({
      client: { write },
      discovery: { resolve: async () => ({}) },
      control: { pausedBy: () => undefined },
      log: { debug: () => {} },
      stopping: new AbortController().signal,
    });
    namespace = { deleting: false };
    events = new EventRecorder(writer, { metaOf: () => namespace });
  });
  afterEach(() => answerPatches());

  it("does not wait for a few", async () => {
    await startPatches(7);
    assert.equal(await isSentAtOnce(), true);
  });

  it("waits for a burst to end", async () => {
    await startPatches(8);
    assert.equal(await isSentAtOnce(), false);
    answerPatches();
    await events.send(event);
    assert.equal(recorded, 2);
  });

  it("sends none that waited while its namespace began to be deleted", async () => {
    await startPatches(8);
    const sent = events.send(event);
    namespace.deleting = true;
    answerPatches();
    assert.deepEqual([(await sent).outcome, recorded], ["held", 0]);
  });

  it("waits only once for a burst that hangs", async () => {
    await startPatches(8);
    await events.send(event);
    assert.equal(await isSentAtOnce(), true);
  });
});
