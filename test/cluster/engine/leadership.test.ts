import assert from "node:assert/strict";
import { Cluster } from "../../../shared/client/cluster/cluster";
import { StatusFeed } from "../../../shared/client/stream/feed";
import { portForwardRoute } from "../../../shared/client/stream/routes/route";
import { encoded, isReady, secret, until, useLab } from "../../lab";
import { holds, mirroringTo } from "../reflect/objects";
import { undrift } from "../ship/fixtures";

describe("--enable-ha", () => {
  const lab = useLab();
  let first;
  let second;
  let source;
  let mirror: string;
  const change = (token) => lab.kube.patch(source, { data: encoded({ token }) });
  const mirrorWritesOf = (agent) => agent.logs.filter((line) => line.includes("mirror updated")).length;

  beforeEach(async () => {
    const [home, a] = [await lab.namespace("home"), await lab.namespace("a")];
    source = await lab.kube.apply(secret(`${home}/tls`, { token: "first" }, { annotations: mirroringTo(a) }));
    mirror = `Secret ${a}/tls`;
    const flags = ["--enable-ha"];
    first = await lab.startAgent({ flags });
    second = await lab.installAgent({ flags, namespace: first.namespace });
    second.launch();
    await until(async () => second.status?.agent.leader && (await second.probe("/readyz")).status === 200);
  });

  it("leads a command to the leader, although it tries the standby first", async () => {
    lab.node.keepUnready(await lab.kube.get(`Pod ${first.namespace}/${first.setup.podName}`));
    await until(async () => !isReady(await lab.kube.get(`Pod ${first.namespace}/${first.setup.podName}`)));
    const flags = ["--format=json", `--agent-namespace=${first.namespace}`];
    const { stdout, stderr } = await undrift(lab.kubeconfig, "status", ...flags);
    assert.equal(stderr, "");
    assert.equal(JSON.parse(stdout).agent.pod, first.setup.podName);
  });

  it("lets only the leader act, writes nothing but the Lease at rest, and hands over on SIGTERM", async () => {
    const cluster = new Cluster({ kubeconfig: lab.kubeconfig });
    const feed = new StatusFeed(portForwardRoute(cluster, first.namespace));
    lab.defer(() => [feed.stop(), cluster.close()]);
    const follows = (agent) =>
      until(() => feed.view?.live && feed.view.status.agent.pod === agent.setup.podName);
    await follows(first);

    await change("second");
    await holds(lab, mirror, { token: "second" });
    const atRest = await lab.audit.writesDuring(first, 4000);
    assert.deepEqual([...new Set(atRest.map(({ resource }) => resource))], ["leases"]);
    assert.deepEqual([await first.metric("undrift_leader"), await second.metric("undrift_leader")], [1, 0]);
    assert.equal(mirrorWritesOf(second), 0);

    assert.equal(await first.stop(), 0);
    const { spec } = await lab.kube.get(`Lease ${first.namespace}/undrift`);
    assert.notEqual(spec.holderIdentity, first.setup.podName);
    await change("third");
    await holds(lab, mirror, { token: "third" });
    await follows(second);
  });

  it("takes over from a leader that hangs, which writes nothing but the Lease when it wakes, and then stands by", async () => {
    process.kill(first.pid, "SIGSTOP");
    lab.defer(() => first.running && process.kill(first.pid, "SIGCONT"));
    await change("second");
    await holds(lab, mirror, { token: "second" });

    const mark = await lab.audit.mark();
    process.kill(first.pid, "SIGCONT");
    await until(() =>
      first.logs.some((line) => line.includes(`role=standby leader=${second.setup.podName}`)),
    );
    assert.deepEqual(await mark.writes(first, ({ resource }) => resource !== "leases"), []);
    assert.ok(first.running);
  });
});
