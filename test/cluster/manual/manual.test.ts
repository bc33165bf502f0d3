import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { allow, deployment, PROJECT_ROOT, until, useLab } from "../../lab";
import { buildOnce } from "../../lab/build";
import { startInstalledAgent } from "../../lab/local-pod";
import { pagesIn } from "../../lab/markdown";
import { Hopeless } from "../../lab/wait";
import { undrift } from "../ship/fixtures";
import { follow } from "./reader";

const INSTALL = "docs/guides/install.md";
const MOVE = "docs/guides/move-to-undrift.md";
const TIMEOUT_MS = 15 * 60_000;

describe("the manual, on the lab of npm start", function () {
  this.timeout(TIMEOUT_MS);
  let demo;
  let kubeconfig;

  before(async () => {
    await buildOnce();
    const command = ["--import=tsx", "test/lab/demo/main.ts", "--no-editor"];
    // As under npm, it then ends if this process is killed.
    const env = { ...process.env, npm_lifecycle_event: "start" };
    demo = spawn(process.execPath, command, { cwd: PROJECT_ROOT, env, stdio: ["pipe", "pipe", "inherit"] });
    const lines = [];
    createInterface(demo.stdout).on("line", (line) => lines.push(line));
    kubeconfig = await until(
      () => {
        if (demo.exitCode !== null) throw new Hopeless(`npm start has ended:\n${lines.join("\n")}`);
        return /export KUBECONFIG=(.+)/.exec(lines.join("\n"))?.[1];
      },
      { timeout: TIMEOUT_MS },
    );
  });

  after(async () => {
    if (demo?.kill()) await once(demo, "exit");
  });

  const guides = pagesIn("docs/guides").filter((page) => page !== INSTALL && page !== MOVE);
  for (const page of ["docs/tutorial.md", ...guides]) {
    it(`${page} works as written`, () => follow(page, { kubeconfig, press: (key) => demo.stdin.write(key) }));
  }
});

describe("the manual, on a cluster with no agent", function () {
  this.timeout(TIMEOUT_MS);
  const lab = useLab();

  /** The lab's node starts no container, so this starts the agent after the page's first install. */
  async function followInstalling(page) {
    await lab.ensureNamespace("undrift-system");
    let agent;
    const ran = async (commands) => {
      if (commands.includes("undrift install")) agent ??= await startInstalledAgent(lab, "undrift-system");
    };
    try {
      await follow(page, { kubeconfig: lab.kubeconfig, ran });
    } finally {
      // Its ClusterRole is not in the namespace that the lab cleans away.
      lab.defer(() => undrift(lab.kubeconfig, "uninstall", "--yes"));
    }
    return agent;
  }

  it(`${INSTALL} works as written`, async () => {
    await followInstalling(INSTALL);
    assert.equal((await lab.kube.get("Deployment undrift-system/undrift")).spec.replicas, 2);
  });

  it(`${MOVE} works as written`, async () => {
    await lab.ensureNamespace("reloader");
    await lab.serviceAccount("reloader/reloader", { rules: allow("patch", "deployments.apps") });
    const reloader = deployment("reloader/reloader-reloader", { pod: { serviceAccountName: "reloader" } });
    Object.assign(reloader.spec.template.spec.containers[0], {
      image: "ghcr.io/stakater/reloader:v1.4.21",
      args: ["--reload-strategy=annotations"],
    });
    await lab.kube.apply(reloader);

    const agent = await followInstalling(MOVE);
    await agent.noFinding(reloader, { reason: "StandingBy" });
  });
});
