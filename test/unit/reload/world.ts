import { parseFlags } from "../../../agent/engine/flags";
import { metaOf } from "../../../agent/engine/watch/meta";
import { flags } from "../../../agent/reload/flags";
import { readSettings } from "../../../agent/reload/settings";
import { DependencyIndex } from "../../../shared/features/reload/model/dependency-index";
import { projectSource } from "../../../shared/features/reload/model/source";
import { workloadProjector } from "../../../shared/features/reload/model/workload";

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
      get: ({ kind, name }) =>
        ofKind(kind).flatMap((one) => (one.metadata.name === name ? sourceOf(one, settings) : []))[0],
      namesIn: (kind) => ofKind(kind).map(({ metadata }) => metadata.name),
      mirrorInSync: () => undefined,
    },
    settings,
  );
  dependencies.track(workload);
  return dependencies.of(workload);
}
export { dependenciesOf as linksOf };
