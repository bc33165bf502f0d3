import type { Cluster } from "../shared/client/cluster/cluster";
import type { Finding } from "../shared/protocol/findings";
import { createLog } from "../shared/util/log";
import { Engine } from "./engine/engine";
import { createFeatures } from "./features";
import { type EqualValues, WITHHELD } from "./migrate/values";
import { parseOptions } from "./options";

const LOAD_TIMEOUT_MS = 300_000;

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
