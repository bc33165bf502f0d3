import * as v from "valibot";
import { OwnerRollout } from "../../../agent/rollout/owner-rollout";
import { readOwnedPod } from "../../../shared/features/rollout/model/owned-pod";
import { OwnerRecord } from "../../../shared/features/rollout/plan/record";
import { ApiError, ConnectionError } from "../../../shared/kube/errors";
import { isReady } from "../../lab/builders";
import { cluster, NATS, ownerOf, podOf, withState } from "./fixtures";

export const PACING = {
  settleMs: 5000,
  minReadyMs: 10_000,
  canaryMs: 20_000,
  timeoutMs: 120_000,
  stuckAfterMs: 30_000,
};

class Crash extends Error {}

/** A NatsCluster, its operator, a kubelet and the real `OwnerRollout`, on a clock that only `pass` moves. */
export class World {
  now = 1_000_000;
  spec = { size: 3, pod: { resources: { limits: { memory: "1Gi" } } } };
  annotations = { "undrift.dev/rollout": "true" };
  pods = [];
  /** While a watch is frozen, the agent sees what it last delivered. */
  frozen = { owner: undefined, pods: undefined };
  /** How the next eviction requests fare. */
  replies = [];
  /** The agent dies at this many more calls to the world. */
  crashIn = Infinity;
  /** What the agent did that it must not. */
  faults = [];
  evicted = [];
  writes = 0;
  result;
  #rollout = new OwnerRollout(NATS, PACING);
  #stored;
  #batched;
  #inFlight = [];
  /** The agent has taken a ready pod down, and the cluster has not been whole since. */
  #isShort = false;
  #made = 0;
  #projections = new Map();

  get owner() {
    return cluster(structuredClone(this.spec), { ...this.annotations });
  }

  async pass(seconds, stride = 5) {
    for (let left = seconds; left > 0; left -= stride) {
      this.now += Math.min(left, stride) * 1000;
      if (this.#batched) [this.#stored, this.#batched] = [this.#batched, undefined];
      for (const { uid } of this.#inFlight.filter(({ at }) => at <= this.now)) this.#land(uid);
      this.#inFlight = this.#inFlight.filter(({ at }) => at > this.now);
      this.#runCluster();
      await this.#runAgent().catch((error) => {
        if (!(error instanceof Crash)) throw error;
        [this.#rollout, this.#batched, this.crashIn] = [new OwnerRollout(NATS, PACING), undefined, Infinity];
      });
    }
  }

  setState(index, state) {
    this.pods = this.pods.map((pod, at) =>
      at === index && isReady(pod) ? withState(pod, state, this.now) : pod,
    );
  }

  terminate(uid) {
    const marked = (pod) => ({ ...pod, metadata: { ...pod.metadata, deletionTimestamp: "soon" } });
    this.pods = this.pods.map((pod) => (pod.metadata.uid === uid ? marked(pod) : pod));
  }

  /** One thing happens at a time. A pod with 2Mi never turns ready, and one with 9Ti is never scheduled. */
  #runCluster() {
    const ageOf = (pod) => this.now - Date.parse(pod.status.conditions[0].lastTransitionTime);
    const memoryOf = (pod) => pod.spec.containers[0].resources.limits.memory;
    const going = this.pods.find(({ metadata }) => metadata.deletionTimestamp);
    if (going) this.pods = this.pods.filter((pod) => pod !== going);
    else if (this.pods.length > this.spec.size) this.terminate(this.pods.at(-1).metadata.uid);
    else if (
      this.pods.length < this.spec.size &&
      !this.pods.some(({ status }) => status.phase === "Pending")
    ) {
      const name = [1, 2, 3, 4, 5]
        .map((n) => `bus-${n}`)
        .find((free) => !this.pods.some((pod) => pod.metadata.name === free));
      this.pods = [
        ...this.pods,
        withState(podOf(this.owner, name, `pod-${++this.#made}`, this.now), "pending", this.now),
      ];
    }
    this.pods = this.pods.map((pod) => {
      if (isReady(pod) || pod.metadata.deletionTimestamp || memoryOf(pod) === "9Ti" || ageOf(pod) === 0)
        return pod;
      if (pod.status.phase === "Pending")
        return withState(pod, memoryOf(pod) === "2Mi" ? "unready" : "ready", this.now);
      return memoryOf(pod) !== "2Mi" && ageOf(pod) > 40_000 ? withState(pod, "ready", this.now) : pod;
    });
    if (this.pods.filter(isReady).length >= this.spec.size) this.#isShort = false;
  }

  async #runAgent() {
    const see = (owner, pods) => ({
      owner: this.#project(JSON.stringify(owner), () => ownerOf(NATS, owner)),
      pods: pods.map((pod) => this.#project(pod, () => readOwnedPod(pod, NATS))),
    });
    const call = (action) => async (argument) => {
      this.#mayCrash();
      const result = action(argument);
      this.#mayCrash();
      return result;
    };
    const save = (record) => {
      const json = JSON.stringify(v.parse(OwnerRecord, record));
      if (json !== (this.#batched ?? this.#stored)) this.writes++;
      this.#batched = json;
    };
    const json = this.#batched ?? this.#stored;
    const cached = see(this.frozen.owner ?? this.owner, this.frozen.pods ?? this.pods);
    this.result = await this.#rollout.advance(cached, json && JSON.parse(json), {
      now: () => this.now,
      holdFor: () => undefined,
      save,
      commit: call((record) => {
        save(record);
        this.#stored = this.#batched;
      }),
      reread: call(() => see(this.owner, this.pods)),
      evict: call((pod) => this.#request(pod.uid)),
    });
    this.#mayCrash();
  }

  /** As in a cache, each version of an object is read once. */
  #project(version, read) {
    if (!this.#projections.has(version)) this.#projections.set(version, read());
    return this.#projections.get(version);
  }

  #mayCrash() {
    if (this.crashIn-- <= 0) throw new Crash();
  }

  #request(uid) {
    const victim = this.pods.find(({ metadata }) => metadata.uid === uid);
    const isWhole = this.pods.length === this.spec.size && this.pods.every(isReady);
    if (isReady(victim) && (!isWhole || this.spec.size < 2))
      this.faults.push(`asked for ${uid} while a pod was missing`);
    if (this.annotations["undrift.dev/rollout-paused"]) this.faults.push(`asked for ${uid} while paused`);
    if (JSON.parse(this.#stored).roll.step?.victim.uid !== uid)
      this.faults.push(`asked for ${uid} with no stored step`);

    const reply = this.replies.shift();
    if (reply === "budget")
      return { outcome: "failed", error: new ApiError(429, { message: "disruption budget" }) };
    if (reply === "late") this.#inFlight.push({ uid, at: this.now + 50_000 });
    else if (reply !== "dropped") this.#land(uid);
    return reply ? { outcome: "failed", error: new ConnectionError("no reply") } : { outcome: "written" };
  }

  #land(uid) {
    const victim = this.pods.find(({ metadata }) => metadata.uid === uid && !metadata.deletionTimestamp);
    if (!victim) return;
    if (isReady(victim) && this.#isShort) this.faults.push(`took a second pod down: ${uid}`);
    this.#isShort ||= isReady(victim);
    this.evicted.push({ name: victim.metadata.name, at: this.now });
    this.terminate(uid);
  }
}
