import assert from "node:assert/strict";
import { AccountWatch } from "../../../agent/trigger/event-source/account-watch";
import { ResourceListener } from "../../../shared/features/trigger/source-types/resource/listener";
import { readEventSource } from "../../../shared/features/trigger/spec/event-source";
import { Emitter } from "../../../shared/util/emitter";
import { eventSource } from "./helpers";

describe("a resource event", () => {
  it("emits only what has changed when its kind is served again", async () => {
    const changed = new Emitter();
    const status = { state: "live" };
    const watches = {
      cache: () => ({ changed, watcherIds: () => ["oxen"] }),
      all: () => [{ id: "oxen", status }],
    };
    const emitted = [];
    const emit = (_, payload) => {
      const { type, body, oldBody } = JSON.parse(payload);
      emitted.push([type, body, oldBody]);
    };
    const push = { version: "v1", resource: "oxen", eventTypes: ["ADD", "UPDATE", "DELETE"] };
    const [event] = readEventSource(eventSource({ resource: { push } })).spec.events;
    new ResourceListener({ watch: (spec) => new AccountWatch({ watches }, {}, spec), emit }, event);
    const deliver = async (state, side, versions) => {
      status.state = state;
      for (const [uid, resourceVersion] of Object.entries(versions)) {
        const cached = { uid, size: 1, json: `"${uid} ${resourceVersion}"` };
        changed.emit({ meta: { uid, name: uid, resourceVersion }, [side]: cached, origin: "list" });
      }
      await Promise.resolve();
    };

    await deliver("not-installed", "before", { same: "1", edited: "2" });
    // The list is in before the watcher says that it is live.
    await deliver("not-installed", "after", { same: "1", edited: "3", made: "4" });
    await deliver("live", "before", { same: "1" });
    assert.deepEqual(emitted, [
      ["UPDATE", "edited 3", "edited 2"],
      ["ADD", "made 4", null],
      ["DELETE", "same 1", null],
    ]);
  });
});
