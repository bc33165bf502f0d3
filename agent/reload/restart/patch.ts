import { parsePausePeriod, RELOADED, type ReloaderKeys } from "../../../shared/features/reload/annotations";
import { stampPatch, templateOf, withStamps } from "../../../shared/features/reload/model/template";
import type { PatchType } from "../../../shared/kube/api/api-client";
import type { Engine } from "../../engine/engine";
import { readPlannedVersion } from "./live";
import { type Restarter, restartResultOf, timestamp, WORKLOAD_CHANGED, writeTo } from "./restarter";

/** For Deployments, StatefulSets and DaemonSets. One patch holds the stamp, the marker and any pause. */
export function appsRestarter(engine: Engine, keys: ReloaderKeys): Restarter {
  return {
    restart: async ({ workload, marker, stamps }) => {
      const pauses = !workload.suspended && Boolean(parsePausePeriod(workload.pausePeriod));
      const annotations = { [RELOADED]: marker, [keys.pausedAt]: pauses ? timestamp(Date.now()) : undefined };
      const patch = (patchType: PatchType, template: object) => {
        const body = { metadata: { annotations }, spec: { paused: pauses || undefined, template } };
        return engine.writer
          .send({ ...writeTo(workload), verb: "patch", patchType, body })
          .then(restartResultOf);
      };
      if (!workload.repeatsVariable) return patch("strategic-merge-patch+json", stampPatch(stamps));
      // A strategic merge would move variables of one name together, which changes what `$(NAME)` means.
      const live = await readPlannedVersion(engine, workload);
      return live ? patch("merge-patch+json", withStamps(templateOf(live), stamps)) : WORKLOAD_CHANGED;
    },
  };
}

/** For Argo Rollouts and DeploymentConfigs. A merge patch replaces lists, so the template is read and written whole. */
export function mergePatchRestarter(engine: Engine): Restarter {
  return {
    restart: async ({ workload, marker, stamps }) => {
      const patch = (spec: object) => {
        const body = { metadata: { annotations: { [RELOADED]: marker } }, spec };
        return engine.writer.send({ ...writeTo(workload), verb: "patch", body }).then(restartResultOf);
      };
      if (workload.restartsInPlace) return patch({ restartAt: timestamp(Date.now()) });
      const live = await readPlannedVersion(engine, workload);
      return live ? patch({ template: withStamps(templateOf(live), stamps) }) : WORKLOAD_CHANGED;
    },
  };
}
