import type { TriggerDryRunInput } from "../features/trigger/firing/dry-run";
import { EVENT_SOURCE } from "../features/trigger/spec/kinds";
import { type Declaration, declaredBy } from "../manifests/lint/declarations";
import { ReferenceLinter } from "../manifests/lint/lint-references";
import { referencesIn } from "../manifests/lint/references";
import type { Manifest } from "../manifests/parse/manifest";
import { type Cluster, REQUEST_TIMEOUT_MS } from "./cluster/cluster";

interface SensorPlace {
  file: string;
  namespace: string;
  declarations: ReadonlyMap<string, Declaration[]>;
  cluster: Cluster | undefined;
  signal?: AbortSignal;
}

/** Finds the dependencies that would get no event. The files say so, or else the cluster's EventSource. */
export async function checkSources(
  sensor: Manifest,
  place: SensorPlace,
): Promise<TriggerDryRunInput["sources"]> {
  const { file, declarations } = place;
  const workspace = new ReferenceLinter(declarations);
  const problems = new Map<number, { isCertain: boolean; message: string }>();
  for (const reference of referencesIn(sensor).filter(({ by }) => by === "sensor")) {
    let [lint] = workspace.lint(file, reference);
    const live = lint?.code === "EventSourceNotFound" && (await liveSource(reference.name, place));
    if (live) [lint] = new ReferenceLinter([[file, live]]).lint(file, reference);
    if (!lint) continue;
    const isCertain = lint.code !== "EventSourceNotFound";
    problems.set(Number(reference.path.at(-2)), { isCertain, message: lint.message });
  }
  return problems;
}

/** Undefined if it is absent or cannot be read. The test then says that no file declares it. */
async function liveSource(
  name: string,
  { cluster, namespace, signal }: SensorPlace,
): Promise<Declaration[] | undefined> {
  if (!cluster) return undefined;
  const { client, discovery } = cluster;
  const source = await discovery
    .resolve(EVENT_SOURCE)
    .then((resource) => client.get({ resource, namespace, name, signal, timeoutMs: REQUEST_TIMEOUT_MS }))
    .catch(() => undefined);
  return source && declaredBy({ ...source });
}
