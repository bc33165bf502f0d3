import { parseArgs } from "node:util";
import { parseNamespaces } from "../../shared/client/cluster/namespaces";
import { DEFAULT_AGENT_NAMESPACE } from "../../shared/protocol/endpoint";
import { parseServiceAccount, type ServiceAccountRef } from "../../shared/rates/server/flow-schemas";
import { parseDuration } from "../../shared/util/duration";
import { listOf, messageOf } from "../../shared/util/text";
import type { Format } from "./output";

export const USAGE = `Usage: undrift COMMAND [flags]

  status [-n NS]              What is current and what is not, problems first
  status --watch              The same, and again at each change
  explain KIND/NAME [-n NS]   Everything that the agent knows about one object
  rates                       The agent's requests, and other clients' busiest objects
  rates --cluster             Every client's requests by verb and resource, from the API server
  rates --audit-log FILE...   Each client's requests, objects and verbs. FILE is - for standard input
  rates --count NS/ACCOUNT    Print FlowSchemas that make --cluster show a ServiceAccount's rate
  resync [TARGET] [--wait]    Have the agent read the target again and reconcile it
  pause [TARGET]              Stop the agent's writes to the target
  resume [TARGET]             List what is waiting, then let the agent write again
  check PATH...               Check manifests in files and folders, with no cluster. PATH is - for standard input
  plan                        What taking over from Reflector, Reloader and Argo Events would do
  install [--values=FILE]     Install or upgrade the agent, after showing its manifests
  install --output=FILE       Save the manifests, and change no cluster
  uninstall                   Remove the agent, and leave mirrors and workloads as they are

A TARGET is KIND/NAME -n NS for an object, -n NS for a namespace, or nothing for the whole agent.

  --format=text|json          For check, also sarif
  --context=NAME              By default the kubeconfig's current context
  --kubeconfig=PATH           By default KUBECONFIG, or ~/.kube/config
  --agent-namespace=NS,...    Where the agent runs, by default ${DEFAULT_AGENT_NAMESPACE}. Several are shown as one
  --observe                   Use no installed agent: run one here that reads the cluster and writes nothing
  --namespaces=NS,...         Those to observe, or to read Events in if you may not port-forward
  --agent=ws://HOST:PORT      Read the agent's stream there, with no port-forward
  --timeout=DURATION          How long resync --wait waits, by default 60s
  --over=DURATION             How long rates --cluster measures, by default 10s
  --client=TEXT               For rates --audit-log, the users and programs whose names contain it
  --yes                       Install or uninstall without asking
  --help, --version
`;

export class UsageError extends Error {}

const FLAGS = {
  namespace: { type: "string", short: "n" },
  format: { type: "string" },
  context: { type: "string" },
  kubeconfig: { type: "string" },
  "agent-namespace": { type: "string" },
  agent: { type: "string" },
  observe: { type: "boolean" },
  namespaces: { type: "string" },
  wait: { type: "boolean" },
  watch: { type: "boolean", short: "w" },
  timeout: { type: "string" },
  cluster: { type: "boolean" },
  over: { type: "string" },
  "audit-log": { type: "string", multiple: true },
  client: { type: "string" },
  count: { type: "string" },
  values: { type: "string" },
  output: { type: "string" },
  yes: { type: "boolean" },
  help: { type: "boolean", short: "h" },
  version: { type: "boolean" },
} as const;

const CLUSTER_FLAGS = [
  "format",
  "context",
  "kubeconfig",
  "agent-namespace",
  "agent",
  "observe",
  "namespaces",
];

const INSTALL_FLAGS = ["format", "context", "kubeconfig", "agent-namespace"];

const SIGNATURES = {
  status: { least: 0, most: 0, flags: [...CLUSTER_FLAGS, "namespace", "watch"] },
  explain: { least: 1, most: 1, flags: [...CLUSTER_FLAGS, "namespace"] },
  rates: {
    least: 0,
    most: Number.POSITIVE_INFINITY,
    flags: [...CLUSTER_FLAGS, "cluster", "over", "audit-log", "client", "count"],
  },
  resync: { least: 0, most: 1, flags: [...CLUSTER_FLAGS, "namespace", "wait", "timeout"] },
  pause: { least: 0, most: 1, flags: [...CLUSTER_FLAGS, "namespace"] },
  resume: { least: 0, most: 1, flags: [...CLUSTER_FLAGS, "namespace"] },
  check: { least: 1, most: Number.POSITIVE_INFINITY, flags: ["format"] },
  plan: { least: 0, most: 0, flags: INSTALL_FLAGS },
  install: { least: 0, most: 0, flags: [...INSTALL_FLAGS, "values", "output", "yes"] },
  uninstall: { least: 0, most: 0, flags: [...INSTALL_FLAGS, "yes"] },
};
export type CommandName = keyof typeof SIGNATURES;

/** An object as it is typed, before its kind is looked up. */
export interface TypedObject {
  kind: string;
  name: string;
}

export interface Invocation {
  command: CommandName;
  format: Format;
  paths: string[];
  object?: TypedObject;
  namespace?: string;
  context?: string;
  kubeconfig?: string;
  /** A comma-separated list, but for the commands that act on one installation. */
  agentNamespace?: string;
  agent?: string;
  observe: boolean;
  /** The user's own. */
  namespaces: string[];
  valuesFile?: string;
  outputFile?: string;
  yes: boolean;
  wait: boolean;
  watch: boolean;
  timeoutMs?: number;
  rates: RatesSource;
}

export type RatesSource =
  | { from: "agent" }
  | { from: "cluster"; overMs: number }
  | { from: "audit-log"; paths: string[]; client?: string }
  | { from: "flow-schemas"; account: ServiceAccountRef };

const MAX_TIMEOUT_MS = 24 * 3_600_000;

export function parseInvocation(args: string[]): Invocation | "help" | "version" {
  const { values, positionals } = split(args);
  const [command, ...operands] = positionals;
  if (values.help || command === "help") return "help";
  if (values.version) return "version";
  if (!isCommand(command)) {
    const commands = listOf(Object.keys(SIGNATURES), Number.POSITIVE_INFINITY);
    throw new UsageError(`${command ? `"${command}" is not a command. ` : ""}The commands are ${commands}.`);
  }
  checkSignature(command, operands, values);

  const [operand] = command === "check" || command === "rates" ? [] : operands;
  const { namespace, context, kubeconfig, agent, timeout, format = "text", wait = false } = values;
  if (agent !== undefined && !(/^wss?:\/\//.test(agent) && URL.canParse(agent))) {
    throw new UsageError(`--agent must look like ws://HOST:PORT, not "${agent}"`);
  }
  const agentNamespaces = parseNames("agent-namespace", values["agent-namespace"]);
  if (agentNamespaces.length > 1 && (agent || !SIGNATURES[command].flags.includes("agent"))) {
    throw new UsageError(
      `--agent-namespace must be one namespace ${agent ? "with --agent" : `for ${command}`}`,
    );
  }
  if (agent && (values.observe || values.namespaces)) {
    throw new UsageError(`Choose one of --agent and --${values.observe ? "observe" : "namespaces"}`);
  }
  return {
    command,
    format: parseFormat(format, command),
    paths: command === "check" ? operands : [],
    object: operand === undefined ? undefined : parseObject(operand),
    namespace,
    context,
    kubeconfig,
    agentNamespace: agentNamespaces.join() || undefined,
    agent,
    observe: values.observe ?? false,
    namespaces: parseNames("namespaces", values.namespaces),
    valuesFile: values.values,
    outputFile: values.output,
    yes: values.yes ?? false,
    wait,
    watch: values.watch ?? false,
    timeoutMs: timeout === undefined ? undefined : parseWait("timeout", timeout),
    rates: parseRatesSource(values, command === "rates" ? operands : []),
  };
}

function split(args: string[]) {
  try {
    return parseArgs({ args, options: FLAGS, allowPositionals: true });
  } catch (error) {
    // The first sentence names the flag. The rest is advice for other programs.
    throw new UsageError(messageOf(error).split(/\.\s/)[0]);
  }
}

function isCommand(word: string | undefined): word is CommandName {
  return word !== undefined && Object.hasOwn(SIGNATURES, word);
}

function checkSignature(command: CommandName, operands: string[], values: object): void {
  const { least, most, flags } = SIGNATURES[command];
  for (const [flag, value] of Object.entries(values)) {
    if (!flags.includes(flag)) throw new UsageError(`--${flag} does not apply to ${command}`);
    // With an unset shell variable, `pause -n "$NS"` would otherwise pause everything.
    if ([value].flat().includes("")) throw new UsageError(`--${flag} is empty`);
  }
  if (operands.length > most)
    throw new UsageError(`"${operands[most]}" is one argument too many for ${command}`);
  if (operands.length < least) {
    throw new UsageError(`"${command}" needs ${command === "check" ? "a file or a folder" : "KIND/NAME"}`);
  }
}

function parseFormat(format: string, command: CommandName): Format {
  if (format === "text" || format === "json" || (format === "sarif" && command === "check")) return format;
  throw new UsageError(
    `--format is ${command === "check" ? "text, json or sarif" : "text or json"}, not "${format}"`,
  );
}

function parseNames(flag: string, list: string | undefined): string[] {
  if (list === undefined) return [];
  try {
    const names = parseNamespaces(list);
    if (names.length === 0) throw new Error("it names no namespace");
    return names;
  } catch (error) {
    throw new UsageError(`--${flag} is wrong: ${messageOf(error)}`);
  }
}

function parseObject(operand: string): TypedObject {
  const [kind, name, extra] = operand.split("/");
  if (!kind || !name || extra !== undefined) throw new UsageError(`"${operand}" is not KIND/NAME`);
  return { kind, name };
}

function parseRatesSource(values: ReturnType<typeof split>["values"], operands: string[]): RatesSource {
  const { "audit-log": logs, cluster, count, client, over } = values;
  if ([logs, cluster, count].filter(Boolean).length > 1) {
    throw new UsageError("Choose one of --audit-log, --cluster and --count");
  }
  if (over && !cluster) throw new UsageError("--over needs --cluster");
  if (client && !logs) throw new UsageError("--client needs --audit-log");
  // The shell turns `--audit-log audit*.log` into one value and several operands.
  if (logs) return { from: "audit-log", paths: [...logs, ...operands], client };
  if (operands.length > 0) throw new UsageError(`"${operands[0]}" is one argument too many for rates`);
  if (cluster) return { from: "cluster", overMs: parseWait("over", over ?? "10s") };
  if (count === undefined) return { from: "agent" };
  const account = parseServiceAccount(count);
  if (!account) throw new UsageError(`--count names a ServiceAccount as NAMESPACE/NAME, not "${count}"`);
  return { from: "flow-schemas", account };
}

function parseWait(flag: string, text: string): number {
  const ms = parseDuration(text) ?? 0;
  if (ms > 0 && ms <= MAX_TIMEOUT_MS) return ms;
  throw new UsageError(`--${flag} must be a duration of at most 24h, such as 30s, not "${text}"`);
}
