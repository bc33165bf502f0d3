import { describeRef } from "../../shared/kube/objects";
import { messageOf } from "../../shared/util/text";
import { type EnvVar, flagsOf, type Predecessor, scopeOf } from "./predecessor";

/** The part of the chart's values that the old controllers decide. */
export interface EquivalentValues {
  features: { reflect: boolean; reload: boolean };
  namespaces?: string[];
  ha?: { enabled: true };
  args?: string[];
  env?: EnvVar[];
  envFrom?: object[];
}

export interface Translation {
  values: EquivalentValues;
  /** What a person must still do or know. */
  notes: string[];
}

/** The placeholder for a value that may hold a credential, such as a webhook's URL. */
export const WITHHELD = "COPY-FROM-RELOADER";

const REFLECTOR_FLAGS: Record<string, string> = {
  ES_Reflector__Watcher__ExcludedNamespaces: "reflect-excluded-namespaces",
  ES_Ignite__KubernetesClient__SkipTlsVerify: "insecure-skip-tls-verify",
  ES_Serilog__MinimumLevel__Default: "log-level",
};
const DEFAULT_ARGS = ["--insecure-skip-tls-verify=false", "--log-level=Information", "--log-level=info"];
/** Reloader ignores these flags if it is limited to certain namespaces. */
const CLUSTER_WIDE_FILTERS = ["namespace-selector", "namespaces-to-ignore"];
const RELOADER_VARIABLES = /^(ALERT_.*|METRICS_COUNT_BY_NAMESPACE)$/;
const CREDENTIALS = ["webhook-url", "ALERT_WEBHOOK_URL", "ALERT_WEBHOOK_PROXY"];

/** `check` throws if the agent would refuse the flag. */
export function translateToValues(
  predecessors: readonly Predecessor[],
  check: (arg: string) => void,
): Translation {
  const [reflector, reloader] = ["Reflector", "Reloader"].map((tool) =>
    predecessors.find((one) => one.tool === tool),
  );
  const notes = predecessors
    .filter((one) => one !== reflector && one !== reloader)
    .map(
      ({ tool, object }) =>
        `${describeRef(object)} is another ${tool}. Its settings are not in these values.`,
    );

  if (reflector) notes.push(...unreadSettingsOf(reflector));

  const scope = reloader && scopeOf(reloader);
  const flags = [
    ...(reflector ? reflectorFlags(reflector) : []),
    ...(reloader ? flagsOf(reloader.container) : []),
  ];
  const args = flags.flatMap(([name, value]) => {
    const arg = value === undefined ? `--${name}` : `--${name}=${value}`;
    if (name === "namespaces" || name === "enable-ha" || DEFAULT_ARGS.includes(arg)) return [];
    if (scope && CLUSTER_WIDE_FILTERS.includes(name)) return [];
    if (CREDENTIALS.includes(name)) return [`--${name}=${WITHHELD}`];
    try {
      check(arg);
      return [arg];
    } catch (error) {
      notes.push(`Left out: ${messageOf(error)}.`);
      return [];
    }
  });

  // With nothing to replace, the defaults apply.
  const isFresh = predecessors.length === 0;
  const values: EquivalentValues = {
    features: { reflect: isFresh || Boolean(reflector), reload: isFresh || Boolean(reloader) },
  };
  if (flags.some(([name, value]) => name === "enable-ha" && value !== "false")) values.ha = { enabled: true };
  // Reflector watches the whole cluster, so the scope can then be only a filter on reloads.
  if (scope && reflector) args.push(`--namespace-selector=kubernetes.io/metadata.name in (${scope.join()})`);
  else if (scope) values.namespaces = scope;
  if (args.length > 0) values.args = args;
  if (reloader) Object.assign(values, environmentOf(reloader));
  return { values, notes: [...notes, ...(reloader ? cautionsFor(reloader, values) : [])] };
}

function reflectorFlags({ container }: Predecessor): [string, string][] {
  return (container.env ?? []).flatMap(({ name, value }) => {
    const flag = Object.hasOwn(REFLECTOR_FLAGS, name) && REFLECTOR_FLAGS[name];
    return flag && value ? [[flag, value]] : [];
  });
}

function unreadSettingsOf({ container: { env = [], envFrom } }: Predecessor): string[] {
  const indirect = env.filter(({ name, valueFrom }) => valueFrom && Object.hasOwn(REFLECTOR_FLAGS, name));
  return [...indirect.map(({ name }) => name), ...(envFrom ? ["envFrom"] : [])].map(
    (setting) =>
      `Left out: Reflector's ${setting} refers to another object. Undrift reads the same variables.`,
  );
}

function environmentOf({
  container: { env = [], envFrom },
}: Predecessor): Pick<EquivalentValues, "env" | "envFrom"> {
  const kept = env
    .filter(({ name }) => RELOADER_VARIABLES.test(name))
    .map((variable) =>
      variable.value && CREDENTIALS.includes(variable.name) ? { ...variable, value: WITHHELD } : variable,
    );
  return { ...(kept.length > 0 && { env: kept }), ...(envFrom && { envFrom }) };
}

function cautionsFor({ object }: Predecessor, values: EquivalentValues): string[] {
  const cautions: [applies: unknown, note: string][] = [
    [
      JSON.stringify(values).includes(WITHHELD),
      `Replace ${WITHHELD}. Such a URL may hold a credential, so it is not printed.`,
    ],
    [
      values.envFrom || values.env?.some(({ valueFrom }) => valueFrom),
      `Copy what env and envFrom refer to from ${object.namespace} to the agent's namespace.`,
    ],
    [
      values.namespaces && !values.namespaces.includes(object.namespace ?? ""),
      `The agent will not see Reloader in ${object.namespace}, so it will not stand by. Stop Reloader first.`,
    ],
  ];
  return cautions.filter(([applies]) => applies).map(([, note]) => note);
}
