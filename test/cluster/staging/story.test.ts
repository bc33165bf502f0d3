import assert from "node:assert/strict";
import { encoded, Fleet, isReady, Receiver, useLab, WITH_HISTORY } from "../../lab";
import { undrift } from "../ship/fixtures";

const SIZE = 30;

describe("a bad certificate in 30 namespaces", function () {
  this.timeout(900_000);
  const lab = useLab();

  it("breaks one canary, fails the pipeline, is reported once, and is corrected with the fewest restarts", async () => {
    const slack = await Receiver.start(lab);
    const agent = await lab.installAgent({
      flags: [...WITH_HISTORY, `--notify-url=${slack.url}`, "--notify-format=slack", "--notify-after=5s"],
    });
    await agent.start();
    const cli = (...args) => undrift(lab.kubeconfig, ...args, `--agent-namespace=${agent.namespace}`);
    const startedOn = lab.node.recordConfig();
    const fleet = await Fleet.start(lab, agent, SIZE, {
      "undrift.dev/reload-canary": "1",
      "undrift.dev/reload-soak": "20s",
    });
    const wait = () => cli("wait", "secret/tls", "-n", fleet.home, "--timeout=10m");
    const source = `Secret ${fleet.home}/tls`;
    const canary = `Deployment ${fleet.namespaces[0]}/web`;
    const restarts = (ofCanary, ofOthers) => [ofCanary, ...Array(SIZE - 1).fill(ofOthers)];
    const mark = await lab.audit.mark();

    // A bad value reaches one canary, and `wait` fails early and names it.
    lab.node.crashOn("bad");
    await fleet.set("bad");
    const failed = await wait();
    assert.equal(failed.code, 1, failed.stderr);
    assert.match(failed.stdout, /a person must act: 30 of 30 mirrors and 0 of 30 workloads current/);
    assert.match(failed.stdout, new RegExp(`^${canary} +blocked +UnavailableAfterReload`, "m"));
    assert.equal(failed.stdout.match(/HeldByCanary/g).length, SIZE - 1);
    assert.deepEqual(await fleet.restarts(), restarts(1, 0));
    assert.equal((await cli("status", "--fail-on=problem")).code, 1);

    // One message is sent.
    assert.match((await slack.message(1)).text, new RegExp(`^${source}: 1 stalled, 29 held\n${canary}: `));

    // The value is corrected. When `wait` passes, every pod runs it.
    await fleet.set("corrected");
    const passed = await wait();
    assert.equal(passed.code, 0, passed.stdout + passed.stderr);
    assert.match(passed.stderr, /soaking on 1 canary of 30/);
    for (const namespace of fleet.namespaces) {
      const pods = await lab.kube.list("Pod", { namespace });
      assert.deepEqual(
        pods.map((pod) => [isReady(pod), startedOn.get(pod.metadata.uid)]),
        [[true, { [`Secret ${namespace}/tls`]: encoded({ cert: "corrected" }) }]],
      );
    }
    assert.deepEqual(await fleet.restarts(), restarts(2, 1));
    assert.equal((await mark.writes(agent, { resource: "deployments", code: 200 })).length, SIZE + 1);
    assert.match((await slack.message(2)).text, new RegExp(`^${source}: recovered`));
    await lab.audit.quiet(agent);

    // The agent is killed. The next one restarts nothing, and repeats no message.
    await agent.kill();
    await agent.start();
    assert.equal((await wait()).code, 0);
    assert.deepEqual(await fleet.restarts(), restarts(2, 1));
    assert.equal(slack.messages.length, 2);

    // The history still tells it all.
    const history = await cli("history", "secret/tls", "-n", fleet.home, "--since=12h", "-o", "json");
    const [bad, corrected] = JSON.parse(history.stdout).changes.slice(-2);
    const actionsIn = ({ entries }) => {
      const counts = {};
      for (const { action } of entries) counts[action] = (counts[action] ?? 0) + 1;
      return counts;
    };
    assert.deepEqual([bad.keys, corrected.keys], [["cert"], ["cert"]]);
    assert.deepEqual(actionsIn(bad), {
      "mirror updated": SIZE,
      reloaded: 1,
      stalled: 1,
      held: SIZE - 1,
      recovered: 1,
    });
    assert.deepEqual(actionsIn(corrected), { "mirror updated": SIZE, reloaded: SIZE });
  });
});
