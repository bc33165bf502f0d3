import { parseFlags } from "../../../agent/engine/flags";
import { metaOf } from "../../../agent/engine/watch/meta";
import { flags } from "../../../agent/reload/flags";
import { readSettings } from "../../../agent/reload/settings";
import { bySourceKind } from "../../../shared/features/reload/annotations";
import { digestOf } from "../../../shared/features/reload/model/content";
import { DependencyIndex } from "../../../shared/features/reload/model/dependency-index";
import { projectSource } from "../../../shared/features/reload/model/source";
import { workloadProjector } from "../../../shared/features/reload/model/workload";
import { planReload } from "../../../shared/features/reload/plan/plan";
import { describeContents } from "../../../shared/features/reload/plan/update-record";
import { reportOnWorkload } from "../../../shared/features/reload/report/workload-report";

export function settingsOf(args = [], clusterWide = true) {
  return readSettings(parseFlags(flags, args), clusterWide);
}

function metaFor(object) {
  const metadata = { uid: "uid", resourceVersion: "1", ...object.metadata };
  return metaOf({ metadata }, object);
}

export function sourceOf(object, settings = settingsOf()) {
  return projectSource(object.kind, object, metaFor(object), settings);
}

export function workloadOf(object, settings = settingsOf()) {
  return workloadProjector(settings)(object.kind, object, metaFor(object));
}

/** The dependencies of a workload to these ConfigMaps and Secrets. */
export function dependenciesOf(workload, objects, settings = settingsOf()) {
  const ofKind = (kind) => objects.filter((object) => object.kind === kind);
  const dependencies = new DependencyIndex(
    {
      get: ({ kind, name }, namespace) =>
        ofKind(kind)
          .filter(({ metadata }) => metadata.name === name && metadata.namespace === namespace)
          .map((one) => sourceOf(one, settings))[0],
      namesIn: (kind) => ofKind(kind).map(({ metadata }) => metadata.name),
      namespaceOf: (name) => ({ name, labels: { team: name }, excluded: name === "excluded" }),
    },
    settings,
  );
  dependencies.track(workload);
  return dependencies.of(workload);
}

/** What the planner is given for a workload and these sources. */
export function inputOf(object, sources, { settings = settingsOf(), ...more } = {}) {
  const workload = workloadOf(object, settings);
  const dependencies = dependenciesOf(workload, sources, settings);
  return {
    workload,
    settings,
    dependencies,
    digest: digestOf(describeContents(dependencies)),
    marker: workload.marker,
    patternProblems: bySourceKind(() => []),
    now: 0,
    ...more,
  };
}

/** The main finding on a workload that the agent sees for the first time. */
export function firstFindingOn(object, sources, more?) {
  const input = inputOf(object, sources, more);
  return reportOnWorkload(input, planReload(input).status)[0];
}
