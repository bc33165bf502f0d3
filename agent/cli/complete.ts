import type { Option } from "commander";
import type { Cluster } from "../../shared/client/cluster/cluster";
import { findKind } from "../../shared/client/cluster/kinds";
import { ClientFactory } from "./common/client-factory";
import type { Subcommand } from "./common/command";
import { ALL_OPTIONS, COMMANDS, takesKind } from "./program";
import { scanArgv } from "./scan";

// Answers a shell in the form that kubectl uses for its own completion and for its plugins'.

interface Candidate {
  word: string;
  description?: string;
}

/** The last line of the answer says whether the shell may offer file names. */
const DIRECTIVE = { files: ":0", noFiles: ":4" } as const;
/** A person is waiting at a prompt. */
const TIMEOUT_MS = 3000;
const USUAL_KINDS = ["configmap", "secret", "deployment", "statefulset", "daemonset", "cronjob", "pod"];

/** The last of `argv` is the word that is being typed. Whatever goes wrong, the answer is only empty. */
export async function complete(argv: readonly string[]): Promise<string[]> {
  const typed = argv.at(-1) ?? "";
  const candidates = await candidatesFor(argv.slice(0, -1), typed).catch(() => []);
  if (candidates === "files") return [DIRECTIVE.files];
  return [
    ...candidates
      .filter(({ word }) => word.startsWith(typed) && /^[\w@%+=:,./-]+$/.test(word))
      .map(({ word, description }) => (description ? `${word}\t${description}` : word)),
    DIRECTIVE.noFiles,
  ];
}

async function candidatesFor(before: readonly string[], typed: string): Promise<Candidate[] | "files"> {
  const optionOf = (flag = ""): Option | undefined =>
    ALL_OPTIONS.find(({ long, short, required }) => required && (flag === long || flag === short));
  const awaiting = optionOf(before.at(-1));
  const { operands, flags } = scanArgv(awaiting ? before.slice(0, -1) : before, ALL_OPTIONS);
  const command = COMMANDS.find(({ name }) => name === operands[0]);
  const [kubeconfig, context, namespace] = ["--kubeconfig", "--context", "--namespace"].map((flag) =>
    flags.get(flag)?.at(-1),
  );
  const clients = new ClientFactory({ format: "text", kubeconfig, context });
  try {
    const option = awaiting ?? (typed.includes("=") ? optionOf(typed.split("=")[0]) : undefined);
    if (option) {
      const own = command?.options.find(({ long }) => long === option.long) ?? option;
      const values = await valuesOf(own, clients);
      return values === "files"
        ? values
        : values.map((value) => ({ word: awaiting ? value : `${own.long}=${value}` }));
    }
    if (typed.startsWith("-")) {
      return (command?.options ?? []).map(({ long = "", description }) => ({ word: long, description }));
    }
    if (!command) return COMMANDS.map(({ name, summary }) => ({ word: name, description: summary }));
    const words = await operandsOf(command, operands.slice(1), typed, (kind) =>
      namesOf(clients.cluster, kind, namespace),
    );
    return words === "files" ? words : words.map((word) => ({ word }));
  } finally {
    clients.close();
  }
}

async function valuesOf({ long, flags }: Option, clients: ClientFactory): Promise<string[] | "files"> {
  if (long === "--context")
    return clients.cluster.credentials.kubeConfig.getContexts().map(({ name }) => name);
  const placeholder = /<(.*)>/.exec(flags)?.[1] ?? "";
  if (placeholder.startsWith("NS")) return namesOf(clients.cluster, "namespace");
  if (/FILE|PATH|DIR/.test(placeholder)) return "files";
  return placeholder.includes("|") ? placeholder.split("|") : [];
}

async function operandsOf(
  { arguments: declared = [] }: Subcommand,
  given: readonly string[],
  typed: string,
  namesOfKind: (kind: string) => Promise<string[]>,
): Promise<readonly string[] | "files"> {
  const last = given.at(-1);
  const previous = declared[given.length - 1];
  if (last && !last.includes("/") && previous && takesKind(previous)) return namesOfKind(last);
  const argument = declared[given.length] ?? declared.find(({ variadic }) => variadic);
  if (!argument) return [];
  if (!takesKind(argument)) return argument.argChoices ?? "files";
  const [kind = "", name] = typed.split("/");
  return name === undefined ? USUAL_KINDS : (await namesOfKind(kind)).map((each) => `${kind}/${each}`);
}

async function namesOf(cluster: Cluster, word: string, namespace?: string): Promise<string[]> {
  const deadline = setTimeout(() => cluster.close(), TIMEOUT_MS);
  try {
    const resource = await cluster.discovery.resolve(await findKind(cluster, word));
    const objects = await cluster.client.listAll({ resource, namespace, metadataOnly: true });
    return [...new Set(objects.map(({ metadata }) => metadata.name))];
  } finally {
    clearTimeout(deadline);
  }
}
