import assert from "node:assert/strict";
import { ResourceWatch } from "../../../shared/features/trigger/source-types/resource/listener";
import { readEventSource } from "../../../shared/features/trigger/spec/event-source";
import { Emitter } from "../../../shared/util/emitter";
import { eventSource } from "./helpers";

describe("a resource event", () => {
  it("tells only what has changed when its kind is served again", async () => {
    const changed = new Emitter();
    const status = { state: "live" };
    const watches = {
      cache: () => ({ changed, watcherIds: () => ["oxen"] }),
      all: () => [{ id: "oxen", status }],
    };
    const told = [];
    const emit = (_, payload) => {
      const { type, body, oldBody } = JSON.parse(payload);
      told.push([type, body, oldBody]);
    };
    const push = { version: "v1", resource: "oxen", eventTypes: ["ADD", "UPDATE", "DELETE"] };
    const [event] = readEventSource(eventSource({ resource: { push } })).spec.events;
    new ResourceWatch({ engine: { watches }, account: {}, emit }, event);
    const announce = async (state, side, versions) => {
      status.state = state;
      for (const [uid, resourceVersion] of Object.entries(versions)) {
        const kept = { uid, size: 1, json: `"${uid} ${resourceVersion}"` };
        changed.emit({ meta: { uid, name: uid, resourceVersion }, [side]: kept, origin: "list" });
      }
      await Promise.resolve();
    };

    await announce("not-installed", "before", { same: "1", edited: "2" });
    // The list is in before the watcher says that it is live.
    await announce("not-installed", "after", { same: "1", edited: "3", made: "4" });
    await announce("live", "before", { same: "1" });
    assert.deepEqual(told, [
      ["UPDATE", "edited 3", "edited 2"],
      ["ADD", "made 4", null],
      ["DELETE", "same 1", null],
    ]);
  });
});
