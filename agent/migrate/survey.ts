import type { Cluster } from "../../shared/client/cluster/cluster";
import { EVENT_SOURCE, SENSOR } from "../../shared/features/trigger/spec/common";
import type { TypeName } from "../../shared/kube/api/discovery";
import { UnknownKindError } from "../../shared/kube/errors";
import type { KubeObject } from "../../shared/kube/objects";
import type { Finding } from "../../shared/protocol/findings";
import { createLog } from "../../shared/util/log";
import { Engine } from "../engine/engine";
import { createFeatures } from "../features";
import { parseOptions } from "../options";
import type { ArgoObjects } from "./argo";
import { distinct, type Predecessor, recognize } from "./predecessor";
import { type EqualValues, WITHHELD } from "./values";

const LOAD_TIMEOUT_MS = 300_000;

/** Reads every pod once and keeps none but these, so it finds them whatever their labels. */
export async function findPredecessors({ client, discovery }: Cluster): Promise<Predecessor[]> {
  const found: Predecessor[] = [];
  for (const type of [
    { apiVersion: "apps/v1", kind: "Deployment" },
    { apiVersion: "v1", kind: "Pod" },
  ] as const) {
    await client.list({ resource: await discovery.resolve(type) }, (object) => {
      const predecessor = recognize(type.kind, object);
      if (predecessor) found.push(predecessor);
    });
  }
  return distinct(found);
}

export async function listArgoObjects({ client, discovery }: Cluster): Promise<ArgoObjects> {
  const list = async (type: TypeName): Promise<KubeObject[]> => {
    try {
      return await client.listAll({ resource: await discovery.resolve(type) });
    } catch (error) {
      if (error instanceof UnknownKindError) return [];
      throw error;
    }
  };
  return { eventSources: await list(EVENT_SOURCE), sensors: await list(SENSOR) };
}

/** Throws if the agent would refuse the flag. */
export function checkFlag(arg: string): void {
  parseOptions(createFeatures(), [arg], {});
}

/** Runs the agent's own planners once with these values, in a dry run. */
export async function dryRunAgent(
  cluster: Cluster,
  agentNamespace: string,
  values: EqualValues,
): Promise<Finding[]> {
  const names = Object.entries(values.features).flatMap(([name, isOn]) => (isOn ? [name] : []));
  const args = [
    ...(values.args ?? []).filter((arg) => !arg.includes(WITHHELD)),
    `--features=${names.join()}`,
    `--namespaces=${values.namespaces?.join() ?? ""}`,
    "--reload-debounce=0s",
    "--dry-run",
  ];
  const { flags, features, settings } = parseOptions(createFeatures(), args, {
    POD_NAMESPACE: agentNamespace,
  });
  const engine = new Engine(
    cluster.client,
    settings,
    createLog("error", "text", () => {}),
  );
  for (const feature of features) feature.setUp(engine, flags);

  let patience: NodeJS.Timeout | undefined;
  try {
    await new Promise((resolve, reject) => {
      patience = setTimeout(
        () => reject(new Error("The cluster's objects did not load in time.")),
        LOAD_TIMEOUT_MS,
      );
      engine.start().then(resolve, reject);
    });
    // A plan that could not see everything must not pass for one with nothing to do.
    const blind = engine.watches
      .own()
      .find(({ health }) => ["forbidden", "failing"].includes(health.state))?.status;
    if (blind) throw new Error(`The plan cannot read ${blind.resource}: ${blind.message}`);
    return engine.findings.all();
  } finally {
    clearTimeout(patience);
    await engine.stop();
  }
}
