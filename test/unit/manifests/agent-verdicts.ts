// What the agent's own planners say of one object, in the cluster that suits it best: every source that it uses
// or names exists, every namespace exists, and a workload asks for it. What is still wrong is wrong with the object.
import { metaOf } from "../../../agent/engine/watch/meta";
import { loadProfiles } from "../../../agent/rollout/profile-file";
import { planMirror } from "../../../shared/features/reflect/plan-mirror";
import { project } from "../../../shared/features/reflect/projection";
import { reportOnSource } from "../../../shared/features/reflect/source-report";
import { bySourceKind } from "../../../shared/features/reload/annotations";
import { workloadProjector } from "../../../shared/features/reload/model/workload";
import { compileNames } from "../../../shared/features/reload/names";
import { planReload } from "../../../shared/features/reload/plan/plan";
import { reportOnConfigSource } from "../../../shared/features/reload/report/source-report";
import { reportOnWorkload } from "../../../shared/features/reload/report/workload-report";
import { restarts } from "../../../shared/features/reload/restart-rules";
import { profileKind } from "../../../shared/features/rollout/model/profile-kind";
import { APPS_OWNER_KINDS } from "../../../shared/features/rollout/model/workload-kinds";
import { findStop } from "../../../shared/features/rollout/plan/gates";
import { readEventSource } from "../../../shared/features/trigger/spec/event-source";
import { readSensor } from "../../../shared/features/trigger/spec/sensor";
import { isWorkloadKind } from "../../../shared/kube/workloads";
import { dependenciesOf, inputOf, settingsOf, sourceOf, workloadOf } from "../reload/world";

const NAMESPACES = ["shop", "team-a", "team-b", "name", "other", "90"];
const LABELS = Object.fromEntries(["env", "shop/db", ...NAMESPACES].map((key) => [key, "prod"]));
const OWNER_KINDS = [...loadProfiles("").map(profileKind), ...APPS_OWNER_KINDS];
const SETTINGS = settingsOf(["--is-Argo-Rollouts=true", "--enable-csi-integration"]);
const SOURCES = ["ConfigMap", "Secret", "SecretProviderClass"].flatMap((kind) =>
  NAMESPACES.map((name) => ({
    apiVersion: "v1",
    kind,
    metadata: { namespace: "shop", name, annotations: { "reloader.stakater.com/match": "true" } },
  })),
);

const metaFor = (object) =>
  metaOf({ metadata: { uid: "uid", resourceVersion: "1", ...object.metadata } }, object);
const isSource = ({ kind }) => kind === "Secret" || kind === "ConfigMap";

/** By feature. Each gives conditions, with a `state` and a `reason`. */
export const VERDICTS = {
  reflect(object) {
    const annotated = isSource(object) && project(object, metaFor(object));
    if (!annotated) return [];
    const { source } = annotated;
    const mirrors = (source ? NAMESPACES : [])
      .filter((name) => name !== object.metadata.namespace)
      .flatMap((name) => {
        const target = { ...source.meta, namespace: name };
        const namespace = { name, exists: true, labels: LABELS };
        return (
          planMirror({ target, namespace, existing: { is: "none" }, automaticSources: [source] }).report ?? []
        );
      });
    // Without automatic mirrors, it is up to other objects to declare themselves.
    return reportOnSource({
      annotated,
      excluded: false,
      mirrors,
      unreconciled: 0,
      lostNames: new Map(),
    }).filter(({ reason }) => reason !== "NoMirrors" || source.rules.auto);
  },

  reload(object) {
    if (isSource(object)) return onReloadSource(object);
    const workload = reloadWorkloadOf(object);
    if (!workload) return [];
    const dependencies = dependenciesOf(workload, SOURCES, SETTINGS);
    const patternProblems = bySourceKind((kind) => compileNames(workload.rules[kind].patterns).problems);
    const input = inputOf(ASKING, [], { workload, dependencies, patternProblems, settings: SETTINGS });
    const watched = dependencies.find(({ decision, source }) => source && restarts(decision));
    return [
      ...reportOnWorkload(input, planReload(input).status),
      ...(watched
        ? [reportOnConfigSource({ source: watched.source, workloads: [workload], settings: SETTINGS })]
        : []),
    ];
  },

  rollout(object) {
    const owner = OWNER_KINDS.find(({ type }) => type.kind === object.kind)?.read(object, metaFor(object));
    if (!owner) return [];
    // A workload that rolls itself has its pods evicted only for a reload.
    const isUnused = owner.onRequestOnly && owner.settings.optedIn && !reloadWorkloadOf(object);
    const idle = isUnused ? { state: "inactive", reason: "Unsupported" } : { state: "in-sync" };
    return [findStop(owner), owner.unsupported ?? idle].filter(Boolean);
  },

  trigger(object) {
    const read = { Sensor: readSensor, EventSource: readEventSource }[object.kind];
    return read && !read(object).spec ? [{ state: "error", reason: "Invalid" }] : [];
  },
};

const ASKING = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { namespace: "shop", name: "asking", annotations: { "reloader.stakater.com/auto": "true" } },
  spec: { template: { spec: { containers: [{ name: "app" }] } } },
};

function onReloadSource(object) {
  const source = sourceOf(object);
  const own = source?.annotated
    ? [reportOnConfigSource({ source, workloads: [workloadOf(ASKING)], settings: SETTINGS })]
    : [];
  // The reconciler of stages reports each of these as an error.
  return [...own, ...(source?.staging?.problems ?? []).map((problem) => ({ state: "error", ...problem }))];
}

function reloadWorkloadOf(object) {
  if (isWorkloadKind(object.kind)) return workloadOf(object, SETTINGS);
  const podSpec = OWNER_KINDS.find(({ type }) => type.kind === object.kind)?.podSpecOf(object);
  const asWorkload = { ...object, spec: { template: { spec: podSpec } } };
  return podSpec && workloadProjector(SETTINGS)("Owner", asWorkload, metaFor(object));
}
