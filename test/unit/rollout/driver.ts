import { OwnerRollout } from "../../../agent/rollout/owner-rollout";
import { readOwnedPod } from "../../../shared/features/rollout/model/owned-pod";
import { reportOnOwner } from "../../../shared/features/rollout/report/owner-report";
import { ownerOf } from "./fixtures";
import { PACING } from "./world";

export const see = (kind, object, pods) => ({
  owner: ownerOf(kind, object),
  pods: pods.map((pod) => readOwnedPod(pod, kind)),
});

/** Shows an `OwnerRollout` one state after another, each twice so that it settles. */
export function driver(kind) {
  let rollout = new OwnerRollout(kind, PACING);
  const state = { now: 0, evicted: [], record: undefined };
  const save = (record) => Object.assign(state, { record });
  const evict = async ({ name }) => {
    state.evicted.push(name);
    return { outcome: "written" };
  };
  state.show = async (object, pods) => {
    const seen = see(kind, object, pods);
    const ports = { now: () => state.now, save, commit: save, evict, holdFor() {}, reread: async () => seen };
    const advance = () => {
      state.now += 40_000;
      return rollout.advance(seen, state.record, ports);
    };
    await advance();
    return reportOnOwner(kind, seen.owner, await advance());
  };
  state.crash = () => {
    rollout = new OwnerRollout(kind, PACING);
  };
  return state;
}
