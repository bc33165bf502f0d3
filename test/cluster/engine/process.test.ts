import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { WebSocket } from "ws";
import { freePort, LOOPBACK, secret, temporaryDirectory, until, useLab, writeKubeconfig } from "../../lab";
import { PROJECT_ROOT } from "../../lab/paths";
import { holds, mirroringTo } from "../reflect/objects";

describe("the agent's process", () => {
  const lab = useLab();
  let agent;
  let kubeconfig: string;

  before(async () => {
    agent = await lab.installAgent();
    kubeconfig = agent.setup.kubeconfig;
  });
  afterEach(async () => {
    await agent.kill();
    agent.setup.kubeconfig = kubeconfig;
  });

  async function failsWith(code: number, line: RegExp, flags = []) {
    agent.logs.length = 0;
    agent.launch(flags);
    assert.equal(await agent.exited, code);
    assert.equal((await until(() => agent.logs.length > 0 && agent.logs)).length, 1, agent.logs.join("\n"));
    assert.match(agent.logs[0], line);
  }
  const withCredentials = (changes) => {
    const path = join(temporaryDirectory("kubeconfig"), "config");
    agent.setup.kubeconfig = writeKubeconfig(path, { ...agent.setup.identity.credentials, ...changes });
  };

  it("names a wrong flag or value in one line, and exits with 2", async () => {
    await failsWith(2, /^undrift: unknown flag --dryrun/, ["--dryrun"]);
    await failsWith(2, /^undrift: bad value "reflect,mirror" for --features/, ["--features=reflect,mirror"]);
  });

  it("says in one line that it cannot reach the cluster", async () => {
    withCredentials({ server: `https://${LOOPBACK}:${await freePort()}` });
    await failsWith(1, /^undrift: cannot reach the cluster at https:.*ECONNREFUSED/);
  });

  it("waits in a pod for a sidecar that starts late", async () => {
    const inPod = await lab.installAgent({ env: { KUBERNETES_SERVICE_HOST: LOOPBACK } });
    inPod.relay.refuse();
    const started = inPod.start();
    await until(() =>
      inPod.logs.some((line) => /cannot reach the cluster.*ECONNREFUSED.*sidecar/.test(line)),
    );
    await inPod.relay.restore();
    await started;
  });

  it("says in one line that its credentials are refused", async () => {
    withCredentials({ token: "wrong" });
    await failsWith(1, /does not accept the credentials/);
  });

  it("says in one line that the kubeconfig is missing or broken, without quoting it", async () => {
    agent.setup.kubeconfig = join(temporaryDirectory("kubeconfig"), "config");
    await failsWith(1, /there is no kubeconfig at/);
    writeFileSync(agent.setup.kubeconfig, "users:\n- user: {token: hunter2\n");
    await failsWith(1, /^(?!.*hunter2).*cannot read the kubeconfig/);
  });

  it("says in one line that a port is taken", async () => {
    await failsWith(1, /cannot use --listen.*EADDRINUSE/, [`--listen=${LOOPBACK}:${agent.relay.port}`]);
  });

  it("goes on working when its standard output is closed", async () => {
    const [home, a] = [await lab.namespace("home"), await lab.namespace("a")];
    const listeners = [`--listen=${LOOPBACK}:0`, `--status-listen=${LOOPBACK}:0`];
    const child = spawn(process.execPath, [join(PROJECT_ROOT, "dist/agent.js"), ...listeners], {
      env: { KUBECONFIG: kubeconfig, POD_NAMESPACE: agent.namespace },
    });
    const exited = once(child, "exit");
    lab.defer(() => child.kill("SIGKILL"));
    await once(child.stdout, "data");
    child.stdout.destroy();
    for (const key of ["first", "second"]) {
      await lab.kube.apply(secret(`${home}/tls`, { key }, { annotations: mirroringTo(a) }));
      await holds(lab, `Secret ${a}/tls`, { key });
    }
    child.kill("SIGTERM");
    assert.deepEqual(await exited, [0, null]);
  });

  it("follows a token file as it is rotated", async () => {
    const directory = temporaryDirectory("kubeconfig");
    const { token, ca } = agent.setup.identity.credentials;
    const cluster = {
      server: agent.relay.server,
      "certificate-authority-data": Buffer.from(ca).toString("base64"),
    };
    const config = {
      "current-context": "c",
      clusters: [{ name: "c", cluster }],
      users: [{ name: "c", user: { tokenFile: "token" } }],
      contexts: [{ name: "c", context: { cluster: "c", user: "c" } }],
    };
    const [home, a] = [await lab.namespace("home"), await lab.namespace("a")];
    const old = await lab.serviceAccount(`${home}/old`, {
      rules: [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }],
    });
    writeFileSync(join(directory, "token"), `${old.credentials.token}\n`);
    agent.setup.kubeconfig = join(directory, "config");
    writeFileSync(agent.setup.kubeconfig, JSON.stringify(config));
    await agent.start(["--features=reflect"]);

    writeFileSync(join(directory, "token"), token);
    await lab.kube.delete(`ServiceAccount ${home}/old`);
    await until(() =>
      old.kube.request("GET", "/api").then(
        () => false,
        ({ code }) => code === 401,
      ),
    );
    await lab.kube.apply(secret(`${home}/tls`, { key: "x" }, { annotations: mirroringTo(a) }));
    await holds(lab, `Secret ${a}/tls`, { key: "x" });
  });

  it("serves probes and metrics, logs JSON, and stops cleanly", async () => {
    agent.logs.length = 0;
    await agent.start(["--log-format=json"]);
    assert.equal((await agent.probe("/livez")).status, 200);
    assert.equal((await agent.probe("/nothing")).status, 404);
    assert.equal(await agent.metric("undrift_watcher_state", { watcher: "v1/Secret", state: "live" }), 1);
    assert.ok((await agent.metric("undrift_requests_total", { verb: "watch", code: 200 })) > 0);

    assert.equal(await agent.stop(), 0);
    await until(() => JSON.parse(agent.logs.at(-1)).msg === "stopped");
    assert.ok(agent.logs.every((line) => JSON.parse(line).level));
  });

  it("refuses a browser on its stream, and numbers the messages for others", async () => {
    await agent.start([]);
    const [refusal] = await once(
      new WebSocket(agent.statusUrl, { origin: "https://example.invalid" }),
      "error",
    );
    assert.match(refusal.message, /403/);

    const messages = [];
    const socket = new WebSocket(agent.statusUrl).on("message", (text) => messages.push(JSON.parse(text)));
    await once(socket, "open");
    socket.send("anything");
    await until(() => messages.length >= 2);
    socket.terminate();
    assert.deepEqual(
      messages.slice(0, 2).map(({ v, seq }) => [v, seq]),
      [
        [1, 0],
        [1, 1],
      ],
    );
    assert.equal(messages[0].type, "snapshot");
  });
});
