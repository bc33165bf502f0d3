import { readFile, writeFile } from "node:fs/promises";
import { createInterface } from "node:readline/promises";
import { readChartAssets } from "../../../shared/install/chart/assets";
import { toYaml } from "../../../shared/install/chart/render";
import { ValuesError } from "../../../shared/install/chart/values";
import {
  install as applyPlan,
  describeInstall,
  planInstall,
  previewInstall,
  renderChecked,
} from "../../../shared/install/install";
import { refTo } from "../../../shared/install/objects/manifest";
import { PreflightError } from "../../../shared/install/preflight/permissions";
import { waitUntilReady } from "../../../shared/install/readiness";
import { planUninstall, uninstall as removeAll, WHAT_REMAINS } from "../../../shared/install/uninstall";
import { describeRef, type ObjectRef } from "../../../shared/kube/objects";
import { DEFAULT_AGENT_NAMESPACE } from "../../../shared/protocol/endpoint";
import { decodeText } from "../../../shared/util/decode";
import { messageOf } from "../../../shared/util/text";
import { VERSION } from "../../../shared/util/version";
import type { ClientFactory } from "./client-factory";
import { CommandLineError } from "./command-line-error";
import { EXIT, type ExitCode, type Output } from "./output";
import { PACKAGE_ROOT } from "./package-root";

interface InstallRequest {
  agentNamespace?: string;
  valuesFile?: string;
  outputFile?: string;
  yes?: boolean;
  wait?: boolean;
  timeoutMs?: number;
}

export function install(request: InstallRequest, output: Output, clients: ClientFactory): Promise<ExitCode> {
  return withInstallErrors(output, async () => {
    const {
      agentNamespace: namespace = DEFAULT_AGENT_NAMESPACE,
      valuesFile,
      outputFile,
      wait = true,
      timeoutMs,
    } = request;
    const values = valuesFile === undefined ? undefined : await readValuesFile(valuesFile);
    const assets = await readChartAssets(PACKAGE_ROOT);
    if (outputFile) {
      await writeFile(outputFile, toYaml(await renderChecked(assets, namespace, values ?? "")));
      output.result({ file: outputFile }, [`Saved the manifests to ${outputFile}. No cluster was changed.`]);
      return EXIT.ok;
    }

    const { cluster } = clients;
    const { context } = cluster;
    const plan = await planInstall(cluster, assets, namespace, values);
    for (const line of previewInstall(plan).split("\n")) output.note(line);
    if (!(await confirm(request, output, describeInstall(plan, context)))) return EXIT.failed;

    const applied = plan.rendered.objects.map(refTo);
    output.note(`Applying ${applied.length} objects.`);
    const resumed = await applyPlan(cluster, plan);
    if (wait) {
      const onProgress = (sentence: string): void => output.note(sentence);
      await waitUntilReady(cluster, plan.agents, { onProgress, timeoutMs }).catch((error: unknown) => {
        for (const line of describeResumed(resumed)) output.note(line);
        throw error;
      });
    }
    const agentNamespace = plan.agents[0]?.namespace;
    const flag = agentNamespace === DEFAULT_AGENT_NAMESPACE ? "" : ` --agent-namespace=${agentNamespace}`;
    const next = wait ? "The agent is ready. Try" : "Once its pod runs, try";
    output.result(
      { context, namespace, version: VERSION, applied, removed: plan.obsolete, resumed, confirmed: wait },
      [
        ...describeResumed(resumed),
        `Installed Undrift ${VERSION} in ${context}. ${next} undrift status${flag}.`,
      ],
    );
    return EXIT.ok;
  });
}

export function uninstall(
  request: InstallRequest,
  output: Output,
  clients: ClientFactory,
): Promise<ExitCode> {
  return withInstallErrors(output, async () => {
    const { agentNamespace: namespace = DEFAULT_AGENT_NAMESPACE } = request;
    const { cluster } = clients;
    const { context } = cluster;
    const plan = await planUninstall(cluster, namespace);
    for (const ref of plan.objects) output.note(describeRef(ref));
    output.note(WHAT_REMAINS);
    if (!(await confirm(request, output, `Delete these from ${context}`))) return EXIT.failed;

    const resumed = await removeAll(cluster, plan);
    output.result({ context, namespace, removed: plan.objects, resumed }, [
      ...describeResumed(resumed),
      `Uninstalled Undrift from ${context}.`,
    ]);
    return EXIT.ok;
  });
}

function describeResumed(deployments: readonly ObjectRef[]): string[] {
  return deployments.map((deployment) => `Resumed ${describeRef(deployment)}.`);
}

async function withInstallErrors(output: Output, command: () => Promise<ExitCode>): Promise<ExitCode> {
  try {
    return await command();
  } catch (error) {
    if (error instanceof ValuesError) throw new CommandLineError(error.message);
    if (!(error instanceof PreflightError)) throw error;
    for (const line of [error.message, ...error.lines.map((problem) => `  ${problem}`)]) output.note(line);
    return EXIT.failed;
  }
}

export async function readValuesFile(path: string): Promise<string> {
  const bytes = await readFile(path).catch((error: unknown) => {
    throw new CommandLineError(`Cannot read the values: ${messageOf(error)}`);
  });
  return decodeText(bytes);
}

async function confirm({ yes }: InstallRequest, output: Output, question: string): Promise<boolean> {
  output.note(`${question}?`);
  if (yes) return true;
  if (!process.stdin.isTTY) {
    output.note("Nothing was changed. With no terminal to ask on, add --yes.");
    return false;
  }
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question("[y/N] ").catch(() => "");
  terminal.close();
  if (/^y(es)?$/i.test(answer.trim())) return true;
  output.note("Nothing was changed.");
  return false;
}
