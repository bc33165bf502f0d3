import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import * as vscode from "vscode";
import { parse, stringify } from "yaml";
import {
  click,
  emptyState,
  isLive,
  lens,
  lensesOf,
  open,
  run,
  setting,
  statusBar,
  statusBarText,
  treeMessage,
  treeText,
  useEditor,
} from "./editor";
import { eventually, lab } from "./lab";

describe("the connection", function () {
  this.timeout(180_000);
  const user = useEditor();

  it("shows the data's age while the agent is stopped, and comes back by itself", async () => {
    const document = await open("1-stale-mirror.yaml");
    await lens(document, /mirrors in sync/);
    await lab.agent.stop();
    try {
      const { title } = await lens(document, /last heard \d+ s ago/);
      await eventually(() => assert.match(treeMessage(), /does not answer.*keeps trying/));
      assert.match(statusBarText(), /last heard \d+ s ago/);
      assert.doesNotMatch(JSON.stringify([await lensesOf(document), treeText()]), /in[ -]sync/);
      await eventually(async () => (await lensesOf(document))[0].title !== title);
    } finally {
      await lab.agent.start();
    }
    await lens(document, /mirrors in sync/);
    assert.deepEqual(user.seen, []);
  });

  it("disconnects, refuses to write meanwhile, and connects to the context that is picked", async () => {
    const kubeconfig = readFileSync(lab.kubeconfig, "utf8");
    await run("undrift.disconnect");
    await lens(await open("1-stale-mirror.yaml"), /Reconnect to undrift-lab/);
    await run("undrift.resyncAll");
    await user.saw(/Undrift is not connected/);

    user.picks = "undrift-lab";
    await run("undrift.connect");
    await isLive();
    assert.deepEqual(user.offered, ["undrift-lab"]);
    assert.equal(readFileSync(lab.kubeconfig, "utf8"), kubeconfig);
  });

  it("follows a change of settings, and says when there is no agent there", async () => {
    await setting("agentNamespace", "default");
    try {
      await eventually(() =>
        assert.match(statusBar().tooltip, /no Undrift agent in undrift-lab: no pod in default/),
      );
      assert.deepEqual([emptyState(), treeMessage()], ["noAgent", ""]);
      assert.match(statusBarText(), /not connected/);
    } finally {
      await setting("agentNamespace", "undrift-system");
    }
  });

  it("goes through a proxy-url, past VS Code's own proxy support", async () => {
    const original = readFileSync(lab.kubeconfig, "utf8");
    const config = parse(original);
    const [{ cluster }] = config.clusters;
    const { hostname, port } = new URL(cluster.server);
    let tunnels = 0;
    const proxy = createServer().on("connect", (_, client) => {
      tunnels++;
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      pipeline(client, connect(Number(port), hostname), client, () => {});
    });
    await once(proxy.listen(0, hostname), "listening");
    Object.assign(cluster, {
      // The lab's address, in a spelling that VS Code does not exempt as this machine's.
      server: `https://localhost.:${port}`,
      "tls-server-name": "kubernetes",
      "proxy-url": `http://${hostname}:${proxy.address().port}`,
    });
    writeFileSync(lab.kubeconfig, stringify(config));
    try {
      await run("undrift.reconnect");
      await isLive();
      assert.ok(tunnels >= 2, "The search for the pod and the port-forward each need a tunnel.");
    } finally {
      writeFileSync(lab.kubeconfig, original);
      await run("undrift.reconnect");
      proxy.close();
    }
  });

  it("shows a login's device code while it waits for that to be entered", async () => {
    const original = readFileSync(lab.kubeconfig, "utf8");
    const config = parse(original);
    const entered = `${lab.kubeconfig}.entered`;
    const script = `printf 'Enter the code \\033[1mABCD' >&2; until [ -e "$0" ]; do sleep 0.1; done; echo "$1"`;
    const answer = JSON.stringify({ status: config.users[0].user });
    config.users[0].user = { exec: { command: "sh", args: ["-c", script, entered, answer] } };
    writeFileSync(lab.kubeconfig, stringify(config));
    const shown = () => vscode.window.visibleTextEditors.map(({ document }) => document.getText()).join();
    try {
      const reconnected = run("undrift.reconnect");
      await eventually(() => assert.match(shown(), /Logging in to undrift-lab\nEnter the code ABCD/), {
        timeout: 120_000,
      });
      writeFileSync(entered, "");
      await reconnected;
      await isLive();
    } finally {
      writeFileSync(entered, "");
      writeFileSync(lab.kubeconfig, original);
      await run("workbench.action.closePanel");
      await run("undrift.reconnect");
    }
  });

  it("asks before it runs a workspace's login, and after a failed one waits for a click", async () => {
    const runs = join(lab.workspace, "login-runs");
    const script = `require("fs").appendFileSync(${JSON.stringify(runs)}, "x"); console.error("denied"); process.exit(1)`;
    const config = parse(readFileSync(lab.kubeconfig, "utf8"));
    const env = [{ name: "ELECTRON_RUN_AS_NODE", value: "1" }];
    config.users[0].user = { exec: { command: process.execPath, args: ["-e", script], env } };
    writeFileSync(join(lab.workspace, "kubeconfig"), stringify(config));

    user.agrees = false;
    await setting("kubeconfig", "kubeconfig");
    try {
      await user.saw(/This workspace's settings chose the kubeconfig\. Connecting would run .* -e /);
      assert.equal(existsSync(runs), false);

      user.agrees = true;
      await run("undrift.reconnect");
      await user.saw(/Cannot log in to undrift-lab: denied/);
      assert.equal(readFileSync(runs, "utf8"), "x");

      // The consent is remembered.
      user.agrees = false;
      await click(await lens(await open("1-stale-mirror.yaml"), /Reconnect to undrift-lab/));
      assert.equal(readFileSync(runs, "utf8"), "xx");
    } finally {
      await setting("kubeconfig", lab.kubeconfig);
      await run("undrift.reconnect");
    }
  });
});
