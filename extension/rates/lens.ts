import { qualifiedName } from "../../shared/kube/objects";
import { isAppsKind } from "../../shared/kube/workloads";
import type { Manifest } from "../../shared/manifests/parse/manifest";
import type { ServiceAccountRef } from "../../shared/rates/server/flow-schemas";
import { describeServers, isWholeCluster, type ServerRates } from "../../shared/rates/server/rates";
import { roundRate } from "../../shared/util/table";
import { valueAt } from "../../shared/util/values";

const POD_SPEC = ["spec", "template", "spec"];

/** The ServiceAccount that a workload's manifest runs as. The namespace may be filled in later. */
export interface AccountUse {
  namespace: string | undefined;
  name: string;
  line: number;
}

export function accountUses(manifests: readonly Manifest[]): AccountUse[] {
  return manifests.flatMap((manifest) => {
    const { ref, value } = manifest;
    if (!ref || !isAppsKind(ref.kind)) return [];
    const path = [...POD_SPEC, "serviceAccountName"];
    const name = valueAt(value, path) || valueAt(value, [...POD_SPEC, "serviceAccount"]) || "default";
    if (typeof name !== "string") return [];
    return [{ namespace: ref.namespace, name, line: manifest.spanOf(path).start.line }];
  });
}

/** If the manifest has no namespace, the name must be unique. `default` never is, since every namespace has one. */
export function accountOf<Known extends ServiceAccountRef>(
  use: AccountUse,
  known: readonly Known[],
): Known | undefined {
  const sameName = known.filter(({ name }) => name === use.name);
  if (use.namespace) return sameName.find(({ namespace }) => namespace === use.namespace);
  return sameName.length === 1 && use.name !== "default" ? sameName[0] : undefined;
}

/** What is known of the API servers' counters at one moment. */
export interface Measurement {
  counted: readonly ServiceAccountRef[];
  rates?: ServerRates;
  /** Why there are no rates. */
  problem?: string;
}

export function rateLens(use: AccountUse, { counted, rates, problem }: Measurement) {
  const rate = accountOf(use, rates?.accounts ?? []);
  const account = rate ?? accountOf(use, counted);
  if (!account) return undefined;
  if (!rates || !rate) {
    return problem
      ? { title: "Request rate unknown", tooltip: problem }
      : {
          title: "Measuring the request rate…",
          tooltip: "A rate needs two readings of the API server's counters.",
        };
  }
  const guess = use.namespace ? "" : `Probably ${qualifiedName(account)}: `;
  const part = isWholeCluster(rates) ? "" : ` (from ${describeServers(rates)})`;
  return {
    title: `${guess}${roundRate(rate.perSecond)} requests/s, ${roundRate(rate.writesPerSecond)} of them writes${part}`,
    tooltip: `All that runs as the ServiceAccount ${qualifiedName(account)}, averaged over ${Math.round(rates.seconds)} s from the counters of ${describeServers(rates)}.`,
  };
}
