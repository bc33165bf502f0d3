import { setTimeout as delay } from "node:timers/promises";
import { Option } from "commander";
import { describeFailure } from "../../../shared/client/cluster/failures";
import { clusterReader } from "../../../shared/client/cluster/object-reader";
import { causeOf } from "../../../shared/client/stream/sources/status-source";
import { isKustomizeFile } from "../../../shared/manifests/parse/annotation-blocks";
import { parseYamlFile } from "../../../shared/manifests/parse/documents";
import type { RawObject } from "../../../shared/manifests/parse/manifest";
import { MAX_FILE_BYTES } from "../../../shared/manifests/parse/parse";
import { RenderError } from "../../../shared/manifests/render/rendered";
import { previewAsMarkdown, previewAsText } from "../../../shared/preview/format";
import { previewOf } from "../../../shared/preview/preview";
import type { Preview } from "../../../shared/preview/result";
import { type Agents, agentsIn, defaultAgents } from "../../../shared/preview/settings";
import { namesIn } from "../../../shared/render/inputs";
import { renderKustomization } from "../../../shared/render/kustomize";
import { messageOf } from "../../../shared/util/text";
import { isRecord } from "../../../shared/util/values";
import type { ClientFactory } from "../common/client-factory";
import type { Subcommand } from "../common/command";
import { CommandLineError } from "../common/command-line-error";
import { filesIn, readText, STANDARD_INPUT } from "../common/manifest-files";
import { AGENT_OPTIONS, type CommonOptions, formatOption, namespaceOption } from "../common/options";

interface DiffOptions extends CommonOptions {
  filename?: string[];
  kustomize?: string;
  base?: string;
  previous?: string;
  allowRemote?: boolean;
}

/** As `kubectl diff` and `diff` have them. */
const EXIT = { same: 0, changed: 1, failed: 2 } as const;
const AGENT_TIMEOUT_MS = 15_000;
const CLUSTER_FLAGS = [
  "--context",
  "--kubeconfig",
  "--as",
  "--as-group",
  "--as-uid",
  "--agent-namespace",
  "--agent",
];

export const diff: Subcommand<DiffOptions, []> = {
  name: "diff",
  summary: "Show what applying manifests would change, and what Undrift would then do. It writes nothing",
  options: [
    new Option("-f, --filename <PATH...>", "A file, a folder, or - for standard input. It may be repeated"),
    new Option("-k, --kustomize <DIR>", "A kustomization, which your kustomize or kubectl builds"),
    new Option("--base <PATH>", "Compare with these manifests or this kustomization, and use no cluster"),
    new Option("--previous <PATH>", "The manifests that were applied before. What only they hold is deleted"),
    new Option("--allow-remote", "Let a kustomization fetch remote bases and charts"),
    namespaceOption("For manifests that name no namespace"),
    formatOption(["text", "json", "markdown"]),
    ...AGENT_OPTIONS.filter(({ long = "" }) => CLUSTER_FLAGS.includes(long)),
  ],
  examples: [
    "diff -f secret.yaml",
    "diff -k overlays/prod",
    "diff -f new.yaml --base=old.yaml --format=markdown",
  ],

  validate({ options: { filename, kustomize, base, previous } }) {
    if (!filename === !kustomize) throw new CommandLineError('"diff" needs either -f or -k');
    if (base && previous) throw new CommandLineError("Choose one of --base and --previous");
    if (filename?.includes(STANDARD_INPUT) && (base ?? previous) === STANDARD_INPUT)
      throw new CommandLineError("Standard input can be read only once");
  },

  async run({ options }, output, clients) {
    try {
      const preview = await previewFor(options, clients);
      output.result(
        preview,
        options.format === "markdown" ? previewAsMarkdown(preview) : previewAsText(preview),
      );
      if (preview.changes.length > 0) return EXIT.changed;
      // "No change" needs every object to have been compared.
      return preview.complete ? EXIT.same : EXIT.failed;
    } catch (error) {
      const { file, line = 0 } = error instanceof RenderError ? error.failure : {};
      output.note(`${file ? `${file}:${line + 1}: ` : ""}${describeFailure(error, clients.context ?? "")}`);
      return EXIT.failed;
    }
  },
};

async function previewFor(options: DiffOptions, clients: ClientFactory): Promise<Preview> {
  const { filename = [], kustomize, base, namespace } = options;
  const manifests = kustomize ? await build(kustomize, options) : await readManifests(filename);
  const before = base ?? options.previous;
  const isKustomization =
    before && (await namesIn(before)).some((name) => /^(?:kustomization\.ya?ml|Kustomization)$/.test(name));
  const previous = before
    ? await (isKustomization ? build(before, options) : readManifests([before]))
    : undefined;
  // A program that fails at the start of a pipe prints nothing, which must not pass for "no change".
  if (manifests.length === 0 && !previous?.length) throw new Error("There is no manifest in the input");

  if (base) {
    const agents = defaultAgents("No cluster was read, and the agent's default settings are assumed.");
    return previewOf({ manifests, previous, namespace: namespace ?? "default" }, agents);
  }
  const { cluster } = clients;
  const proposal = { manifests, previous, namespace: namespace ?? cluster.namespace };
  return previewOf(proposal, await findAgents(clients), clusterReader(cluster));
}

async function findAgents(clients: ClientFactory): Promise<Agents> {
  const view = await Promise.race([
    clients.connect().catch(() => undefined),
    delay(AGENT_TIMEOUT_MS, undefined, { ref: false }),
  ]);
  if (view) return agentsIn(view.status);
  const { health } = clients.feed;
  if ("problem" in health && causeOf(health) === "no-agent")
    return defaultAgents("No agent is installed, so this shows what one with the default settings would do.");
  const problem = "problem" in health ? ` ${health.problem}` : "";
  return defaultAgents(`The agent was not reached, so its default settings are assumed.${problem}`);
}

async function build(directory: string, { allowRemote }: DiffOptions): Promise<RawObject[]> {
  const { objects } = await renderKustomization(directory, { allowRemote });
  return objects.map(({ object }) => object);
}

/** One file that cannot be read fails the whole, because a preview without it could hide a deletion. */
async function readManifests(paths: readonly string[]): Promise<RawObject[]> {
  const manifests: RawObject[][] = [];
  for (const file of await filesIn(paths)) {
    const name = file === STANDARD_INPUT ? "Standard input" : file;
    const text = await readText(file).catch((error: unknown) => {
      throw new Error(`${name} cannot be read: ${messageOf(error)}`);
    });
    if (text === undefined) throw new Error(`${name} is larger than ${MAX_FILE_BYTES / 2 ** 20} MiB`);
    const { documents, errorLine } = parseYamlFile(text);
    if (errorLine !== undefined) {
      const advice = text.includes("{{") ? ". For a chart, pipe `helm template` to `undrift diff -f -`" : "";
      throw new Error(`${name} is not valid YAML at line ${errorLine + 1}${advice}`);
    }
    if (documents.some(({ value }) => isKustomizeFile(value)))
      throw new Error(`${name} is a kustomization. Give its folder to -k`);
    manifests.push(
      documents.flatMap(({ value, span }) => objectsIn(value, `${name}:${span.start.line + 1}`)),
    );
  }
  return manifests.flat();
}

/** A document with neither `apiVersion` nor `kind` is some other file, such as a chart's values. */
function objectsIn(value: unknown, place: string): RawObject[] {
  if (!isRecord(value) || (value.apiVersion === undefined && value.kind === undefined)) return [];
  const { apiVersion, kind, items } = value;
  if (typeof apiVersion !== "string" || typeof kind !== "string")
    throw new Error(`${place} needs both apiVersion and kind`);
  if (!kind.endsWith("List") || !Array.isArray(items)) return [value];
  // The API server leaves the type out of the items of a list such as a SecretList.
  const type = kind === "List" ? {} : { apiVersion, kind: kind.slice(0, -"List".length) };
  return items.flatMap((item) => objectsIn({ ...type, ...item }, place));
}
