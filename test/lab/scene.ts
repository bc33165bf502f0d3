import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_AGENT_NAMESPACE } from "../../shared/protocol/endpoint";
import { WITH_EVENTS, WITH_HISTORY } from "./agent";
import { buildOnce } from "./build";
import { LAB_CONTEXT, writeKubeconfig } from "./kubeconfig";
import { Lab } from "./lab";
import { SAMPLE_WORKSPACE } from "./paths";
import { freePort, LOOPBACK } from "./ports";
import { temporaryDirectory } from "./processes";
import { Relay } from "./relay";
import { applySample, BUSY_OBJECT, keepRewriting, PROBLEMS } from "./samples";

export type Scene = Awaited<ReturnType<typeof setScene>>;

/**
 * Sets up what the demo and the editor's tests show: a lab with the samples applied and a busy client,
 * an agent that has yet to be started, and a copy of the sample workspace whose settings lead to them.
 */
export async function setScene(directory = temporaryDirectory("editor")) {
  const [lab] = await Promise.all([new Lab().start(), buildOnce()]);
  for (const problem of PROBLEMS) await applySample(lab.kube, problem);
  lab.defer(keepRewriting(lab.kube, BUSY_OBJECT));
  const agent = await lab.installAgent({
    namespace: DEFAULT_AGENT_NAMESPACE,
    flags: [...WITH_EVENTS, ...WITH_HISTORY, `--webhook-listen=${LOOPBACK}:${await freePort()}`],
  });

  // The editor has a relay of its own, so that its connection can be broken apart from the agent's.
  const editorRelay = await new Relay(lab.controlPlane.port).start();
  lab.defer(() => editorRelay.stop());
  const credentials = { ...lab.kube.credentials, server: editorRelay.server };
  const kubeconfig = writeKubeconfig(join(directory, "kubeconfig"), credentials);

  const settings = {
    "undrift.autoConnect": true,
    "undrift.kubeconfig": kubeconfig,
    "undrift.context": LAB_CONTEXT,
    "undrift.agentNamespace": agent.namespace,
  };
  const workspace = join(directory, "undrift-samples");
  cpSync(SAMPLE_WORKSPACE, workspace, { recursive: true });
  writeSettings(join(workspace, ".vscode"), settings);

  return { lab, agent, editorRelay, directory, workspace, kubeconfig, settings };
}

export function writeSettings(directory: string, settings) {
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, "settings.json"), JSON.stringify(settings, null, 2));
}
