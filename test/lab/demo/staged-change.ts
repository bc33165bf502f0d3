import { join } from "node:path";
import { dataOf, manifest } from "../builders";
import { Fleet } from "../fleet";
import { PROJECT_ROOT } from "../paths";
import { Child } from "../processes";
import { Receiver } from "../receiver";
import { applySample, samplePath } from "../samples";
import type { Scene } from "../scene";
import { eventually } from "../wait";
import { editValue } from "./files";
import { say } from "./terminal";

const SAMPLE = 6;
const BAD = "bad";

/** The namespaces of the 30 Deployments. */
export const SITES = Array.from({ length: 30 }, (_, n) => `site-${String(n + 1).padStart(2, "0")}`);

/** Call this before the agent starts. It has the agent post its notifications to the terminal. */
export async function prepareStagedChange({ lab, agent }: Scene) {
  const receiver = await Receiver.start(lab, ({ text }) => say(`The agent posted a message:\n${text}`));
  agent.setup.flags.push(`--notify-url=${receiver.url}`, "--notify-after=5s");
  await applySample(lab.kube, SAMPLE);
  lab.node.crashOn(BAD);
}

export async function breakCertificate(scene: Scene) {
  const { kube } = scene.lab;
  const fleet = new Fleet(kube, "certs", SITES);
  if (!(await kube.find(fleet.workloads.at(-1)))) {
    say(`Deploying ${SITES.length} workloads that use Secret certs/tls.`);
    await kube.apply(SITES.map((name) => manifest("v1", "Namespace", name)));
    await fleet.deploy(scene.agent);
  }
  say("The certificate gets a value on which pods crash. See the lens in 6-staged-change.yaml.");
  await changeAndWait(scene, BAD);
}

export async function correctCertificate(scene: Scene) {
  say("The certificate gets a good value. The canary takes it first, and the rest follow after the soak.");
  await changeAndWait(scene, `renewed-${new Date().toTimeString().slice(0, 8).replaceAll(":", "")}`);
}

async function changeAndWait({ lab, workspace, kubeconfig }: Scene, cert: string) {
  editValue(samplePath(SAMPLE, workspace), "tls", ["stringData", "cert"], () => cert);
  await eventually(async () => dataOf(await lab.kube.get("Secret certs/tls")).cert === cert);
  const args = ["wait", "secret/tls", "-n", "certs"];
  say(`$ undrift ${args.join(" ")}`);
  const cli = new Child(process.execPath, [join(PROJECT_ROOT, "dist/cli.js"), ...args], {
    env: { KUBECONFIG: kubeconfig },
    onLine: (line) => console.log(`          ${line}`),
  });
  say(`undrift wait exited with ${await cli.exited}.`);
}
