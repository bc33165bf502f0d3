import assert from "node:assert/strict";
import * as vscode from "vscode";
import { click, isLive, lens, lineOf, open, useEditor } from "./editor";
import { eventually, lab, until } from "./lab";

const manifestIn = (namespace) => `apiVersion: nats.io/v1alpha2
kind: NatsCluster
metadata:
  name: feed
  namespace: ${namespace}
  annotations:
    undrift.dev/rollout: "true"
spec:
  size: 2
  pod:
    resources:
      limits:
        cpu: 400m
`;

describe("a rollout in the editor", function () {
  this.timeout(120_000);
  // The canary is never proven, so a step stays open for as long as the test looks at it.
  let flags;
  before(async () => {
    flags = await lab.agent.setup.flags();
    await lab.agent.restart([
      ...flags,
      "--rollout-settle=0s",
      "--rollout-min-ready=0s",
      "--rollout-canary=5m",
    ]);
  });
  after(async () => {
    await lab.agent.restart(flags);
    await isLive();
  });
  useEditor();

  it("leads from an opt-in with no profile to a suggested one, which can be tested in place", async () => {
    const namespace = await lab.namespace("queues");
    const text = `apiVersion: argoproj.io/v1alpha1
kind: EventSource
metadata:
  name: queue
  namespace: ${namespace}
  annotations:
    undrift.dev/rollout: "true"
spec:
  resources:
    limits: { memory: 1Gi }
`;
    const [{ apiVersion, kind, metadata }] = await lab.kube.apply(text);
    const ownerReferences = [{ apiVersion, kind, name: "queue", uid: metadata.uid, controller: true }];
    await lab.kube.create({
      apiVersion: "v1",
      kind: "Pod",
      metadata: { namespace, name: "queue-0", ownerReferences },
      spec: { containers: [{ name: "main", image: "example.invalid/app:1" }] },
    });
    try {
      await click(await lens(await open("queue.yaml", text), /^Suggest Profile$/));
      const suggested = await until(
        () => /^# yaml-language-server.*/s.exec(vscode.window.activeTextEditor.document.getText())?.[0],
      );
      assert.match(suggested, /from: spec.resources, to: "spec.containers\[main\].resources"/);
      await vscode.workspace.fs.stat(vscode.Uri.parse(/\$schema=(.*)/.exec(suggested)[1]));
      assert.match(
        await vscode.commands.executeCommand("undrift.testProfile"),
        /queue: 1 of 1 pod outdated: limits.memory/,
      );
    } finally {
      await lab.kube.delete(`EventSource ${namespace}/queue`);
      for (const document of vscode.workspace.textDocuments.filter(({ isUntitled }) => isUntitled)) {
        await vscode.window.showTextDocument(document);
        await vscode.commands.executeCommand("workbench.action.revertAndCloseActiveEditor");
      }
    }
  });

  it("shows a halt and progress in the lens, whose Retry, Pause and Resume reach the agent", async () => {
    const namespace = await lab.namespace("feeds");
    const cluster = `NatsCluster ${namespace}/feed`;
    const document = await open("feed.yaml", manifestIn(namespace));
    try {
      await lab.kube.apply(document.getText());
      await lab.nats.readyPodsOf(cluster);
      assert.equal((await lens(document, /2 pods current/)).line, lineOf(document, "  annotations:"));

      await lab.nats.ignore(cluster, "pod.nodeSelector");
      await lab.kube.patch(cluster, { spec: { pod: { nodeSelector: { "kubernetes.io/os": "linux" } } } });
      await lens(document, /halted: replacing pods does not help; 2 of 2 pods outdated: pod.nodeSelector/);
      const mark = await lab.audit.mark();
      await click(await lens(document, /Retry$/));
      await until(
        async () => (await mark.writes(lab.agentUser, { resource: "pods/eviction", namespace })).length,
      );
      await lab.nats.readyPodsOf(cluster);
      await lens(document, /halted/);

      await lab.kube.patch(cluster, { spec: { pod: { nodeSelector: null, labels: { tier: "gold" } } } });
      await lens(document, /rolling 1 of 2: pod.labels.tier · pods? [\w -]+ differs?$/);
      await click(await lens(document, /Pause$/));
      await lens(document, /paused/);
      await click(await lens(document, /Resume$/));
      await lens(document, /rolling 1 of 2: pod.labels.tier · pods? [\w -]+ differs?$/);
    } finally {
      await lab.kube.delete(cluster);
      await vscode.workspace.fs.delete(document.uri);
    }
  });

  it("shows a lint at its line", async () => {
    const document = await open("cores.yaml", manifestIn("nowhere").replace("400m", "400"));
    await eventually(() => {
      const [{ code, range, message }] = vscode.languages.getDiagnostics(document.uri);
      assert.deepEqual([code.value ?? code, range.start.line], ["CpuInCores", lineOf(document, "cpu: 400")]);
      assert.match(message, /400 cores; did you mean 400m/);
    });
    await vscode.workspace.fs.delete(document.uri);
  });
});
