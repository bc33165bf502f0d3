import { metaOf } from "../../../agent/engine/watch/meta";
import { loadProfiles } from "../../../agent/rollout/profile-file";
import { readOwnedPod } from "../../../shared/features/rollout/model/owned-pod";
import { profileKind } from "../../../shared/features/rollout/model/profile-kind";
import { assess } from "../../../shared/features/rollout/plan/assess";
import { natsCluster } from "../../lab/builders";
import { natsPod } from "../../lab/nats-pod";

export const [NATS, RAY] = loadProfiles("").map(profileKind);

export function cluster(spec, annotations = { "undrift.dev/rollout": "true" }) {
  const object = natsCluster("shop/bus", spec, { annotations });
  return { ...object, metadata: { ...object.metadata, uid: "owner" } };
}

export const ownerOf = (kind, object) => kind.read(object, metaOf(object, kind.type));

/** A running pod as the operator makes it from this cluster, at this time. */
export function podOf(owner, name, uid = name, now = 0) {
  const pod = JSON.parse(JSON.stringify(natsPod(owner, name)));
  Object.assign(pod.metadata, { uid, creationTimestamp: new Date(now).toISOString() });
  return withState(pod, "ready", now);
}

export function withState(pod, state, now) {
  const ready = {
    type: "Ready",
    status: state === "ready" ? "True" : "False",
    lastTransitionTime: new Date(now).toISOString(),
  };
  return { ...pod, status: { phase: state === "pending" ? "Pending" : "Running", conditions: [ready] } };
}

/** Shows detection one state after another, a minute apart. Each look gives the last pod's differences. */
export function detector(kind = NATS) {
  let record;
  let now = 0;
  return (object, ...pods) => {
    now += 60_000;
    const seen = { owner: ownerOf(kind, object), pods: pods.map((pod) => readOwnedPod(pod, kind)) };
    const assessment = assess(kind, seen, record, { now, settleMs: 5000 });
    record = assessment.record;
    const { due, altered } = assessment.pods.at(-1);
    return [
      ...due.map(({ field, description }) => `${field}: ${description}`),
      ...altered.map(({ field }) => `altered ${field}`),
    ];
  };
}
