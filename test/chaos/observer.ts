import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually, Kube } from "../lab";
import { SYSTEM } from "../lab/control-plane";
import { readObjects } from "./truth";
import { type Look, Witness } from "./witness";

const LOOK_MS = 1000;

/** Shows the witness the agent and the cluster once a second, whatever else the run is doing. */
export class Observer {
  readonly witness = new Witness();
  /** The round's objects. */
  scene;
  /** Whether the faults and the edits have ended. */
  quiet = false;
  readonly #kube: Kube;
  #last: Look | undefined;
  #stopped = false;

  constructor(
    lab,
    readonly agent,
    readonly startedOn,
  ) {
    this.#kube = new Kube(lab.controlPlane.credentialsOf(SYSTEM));
  }

  async run() {
    while (!this.#stopped) {
      await this.#look();
      await sleep(LOOK_MS);
    }
  }

  stop() {
    this.#stopped = true;
  }

  /** Waits until a check has passed on so many new looks in a row. A lie ends the wait. */
  async until(check: (look: Look) => unknown, { timeout, looks = 1 }) {
    let [seenAt, passed] = [Date.now(), 0];
    let failure: unknown = new Error("The cluster cannot be read.");
    await eventually(
      async () => {
        this.witness.assertNoLie();
        const look = this.#last;
        if (look?.at > seenAt) {
          seenAt = look.at;
          try {
            await check(look);
            passed++;
          } catch (error) {
            [failure, passed] = [error, 0];
          }
        }
        assert.ok(passed >= looks, failure);
      },
      { timeout },
    );
  }

  async #look() {
    const at = Date.now();
    const { scene, quiet } = this;
    const accepted = [...(scene?.triggers.accepted ?? [])];
    // Now and then the API server is down.
    const objects = await readObjects(this.#kube).catch(() => undefined);
    const status = objects && this.agent.running ? this.agent.status : undefined;
    const look = {
      at,
      findings: [...(status?.findings.values() ?? [])],
      watchers: [...(status?.watchers.values() ?? [])],
      facts: { objects, startedOn: this.startedOn, accepted },
      quiet: objects && quiet ? scene : undefined,
    };
    this.witness.observe(look);
    if (objects) this.#last = look;
  }
}
