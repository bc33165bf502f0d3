import { parsePausePeriod, RELOADED, type ReloaderKeys } from "../../../shared/features/reload/annotations";
import { stampPatch, templateOf, withStamps } from "../../../shared/features/reload/model/template";
import type { Engine } from "../../engine/engine";
import { readWhole } from "./live";
import { type Restarter, type Restarters, timestamp, writeTo } from "./restarter";

/** Deployments, StatefulSets and DaemonSets: one patch holds the stamp, the marker and any pause. */
export function stampingRestarters({ writer }: Engine, keys: ReloaderKeys): Restarters {
  const restarter: Restarter = {
    stampsTemplate: true,
    restart: ({ workload, marker, stamps }) => {
      const pauses = !workload.suspended && Boolean(parsePausePeriod(workload.pausePeriod));
      const annotations = { [RELOADED]: marker, [keys.pausedAt]: pauses ? timestamp(Date.now()) : undefined };
      return writer.send({
        ...writeTo(workload),
        verb: "patch",
        patchType: "strategic-merge-patch+json",
        body: {
          metadata: { annotations },
          spec: { paused: pauses || undefined, template: stampPatch(stamps) },
        },
      });
    },
  };
  return { for: () => restarter };
}

/** A custom resource takes no strategic merge patch, so a Rollout's template is read and written whole. */
export function rolloutRestarters(engine: Engine): Restarters {
  const patching = (stampsTemplate: boolean): Restarter => ({
    stampsTemplate,
    restart: async ({ workload, marker, stamps }) => {
      const spec = stampsTemplate
        ? { template: withStamps(templateOf(await readWhole(engine, workload)), stamps) }
        : { restartAt: timestamp(Date.now()) };
      const body = { metadata: { annotations: { [RELOADED]: marker } }, spec };
      return engine.writer.send({ ...writeTo(workload), verb: "patch", body });
    },
  });
  const [stamping, inPlace] = [patching(true), patching(false)];
  return { for: ({ restartsInPlace }) => (restartsInPlace ? inPlace : stamping) };
}
