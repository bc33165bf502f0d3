import assert from "node:assert/strict";
import { StatusFeed } from "../../../shared/client/stream/feed";
import { waitForResyncAnswer } from "../../../shared/client/stream/resync-answer";
import { chooseAgentPod } from "../../../shared/client/stream/routes/agent-pod";
import { directRoute } from "../../../shared/client/stream/routes/route";
import { ApiError, CredentialsError } from "../../../shared/kube/errors";
import { consistently, eventually } from "../../lab/wait";
import { finding, NOW, ref, ScriptedAgent, snapshot } from "./fixtures";

describe("the status feed", () => {
  let agent: ScriptedAgent;
  let feed: StatusFeed;
  let problems: string[];

  async function follow(greeting, { silenceMs = 20_000, route = (direct) => direct } = {}) {
    agent = await new ScriptedAgent().start(greeting);
    feed = new StatusFeed(route(directRoute(agent.address)), {
      silenceMs,
      firstRetryMs: 5,
      maxRetryMs: 20,
    });
    problems = [];
    feed.onChange(() => feed.health.problem && problems.push(feed.health.problem));
  }
  const isLive = () => feed.health.state === "live";

  afterEach(() => {
    feed.stop();
    agent.stop();
  });

  it("applies deltas, ignores what a newer agent adds, and sends no Origin", async () => {
    await follow(() => [
      snapshot({ novelty: 1 }),
      { type: "novelty", seq: 1 },
      { type: "delta", seq: 2, findings: [finding("Secret a/b")] },
    ]);
    await eventually(() => feed.view?.status.findings.size === 1);
    assert.deepEqual(problems, []);
    assert.equal(agent.requests[0].headers.origin, undefined);
  });

  const faults = {
    "a gap": [[snapshot(), { type: "heartbeat", seq: 2 }], /jumped from message 0 to 2/],
    "a message that is not JSON": [["<html>"], /not JSON/],
    "a malformed finding": [[snapshot({ findings: [{ id: 1 }] })], /malformed message, at findings.0.id/],
    "a delta before the snapshot": [[{ type: "delta", seq: 1 }], /did not start with a snapshot/],
    "a newer protocol": [[snapshot({ v: 2 })], /Upgrade this client/],
  };
  for (const [fault, [messages, problem]] of Object.entries(faults)) {
    it(`names ${fault}, and starts again from a new snapshot`, async () => {
      await follow((nth) => (nth === 1 ? messages : [snapshot({ findings: [finding("Secret a/b")] })]));
      await eventually(() => isLive() && feed.view.status.findings.size === 1 && agent.connections === 1);
      assert.match(problems[0], problem);
    });
  }

  it("gives up a silent connection, and keeps what it last heard", async () => {
    await follow((nth) => (nth === 1 ? [snapshot({ findings: [finding("Secret a/b")] })] : []), {
      silenceMs: 1000,
    });
    await eventually(() => agent.requests.length > 1);
    assert.equal(problems[0], "The agent stopped answering.");
    assert.equal(feed.view.live, false);
    assert.equal(feed.view.status.findings.size, 1);
    assert.ok(feed.view.ageMs > 0);
  });

  it("logs in once, and then waits for a person", async () => {
    let logins = 0;
    const dial = async () => Promise.reject(new CredentialsError(`login ${++logins} failed`));
    await follow(() => [], { route: () => ({ place: "prod", dial }) });
    await eventually(() => feed.health.state === "stopped");
    await consistently(() => logins === 1, { during: 200 });
    assert.equal(feed.health.problem, "Login 1 failed.");
  });

  it("renews a token that has worked, but only once", async () => {
    let dials = 0;
    const route = (direct) => ({
      place: "prod",
      dial: (signal) => (++dials === 1 ? direct.dial(signal) : Promise.reject(new ApiError(401, {}))),
    });
    await follow(() => [snapshot()], { route });
    await eventually(isLive);
    agent.hangUp();
    await eventually(() => feed.health.state === "stopped");
    assert.equal(dials, 3);
    assert.match(feed.health.problem, /prod did not accept your credentials/);
  });

  it("closes its connection when it is stopped, and opens no other", async () => {
    await follow(() => [snapshot()]);
    await eventually(isLive);
    feed.stop();
    await eventually(() => agent.connections === 0);
    await consistently(() => agent.requests.length === 1, { during: 200 });
  });

  describe("waiting for a resync's answer", () => {
    const answer = (token) => ({
      object: ref("Secret a/b"),
      token,
      outcome: "in-sync",
      message: token,
      at: NOW,
    });

    it("takes only its own, even after a reconnect", async () => {
      await follow((nth) => [snapshot({ resyncs: nth === 1 ? [answer("theirs")] : [answer("mine")] })]);
      await eventually(isLive);
      const waiting = waitForResyncAnswer(feed, "mine");
      agent.hangUp();
      assert.equal((await waiting).message, "mine");
    });

    it("says so when none comes", async () => {
      await follow(() => [snapshot()]);
      await assert.rejects(
        waitForResyncAnswer(feed, "mine", { timeoutMs: 50 }),
        /requested, but the agent did not answer/,
      );
    });

    it("ends when it is cancelled, or the feed stops", async () => {
      await follow(() => [snapshot()]);
      const cancel = new AbortController();
      const [cancelled, stopped] = [
        waitForResyncAnswer(feed, "a", { signal: cancel.signal }),
        waitForResyncAnswer(feed, "b"),
      ];
      cancel.abort(new Error("never mind"));
      await assert.rejects(cancelled, /never mind/);
      feed.stop();
      await assert.rejects(stopped, /You disconnected/);
    });
  });
});

describe("choosing the agent's pod", () => {
  const pod = (name, { phase = "Running", ready = true, ports = undefined, ...metadata } = {}) => ({
    metadata: { name, ...metadata },
    spec: { containers: [{ ports }] },
    status: { phase, conditions: [{ type: "Ready", status: ready ? "True" : "False" }] },
  });
  const choose = (...pods) => chooseAgentPod(pods, "ops", "prod");

  it("prefers a ready pod, and never takes one that is on its way out", () => {
    const leaving = pod("leaving", { deletionTimestamp: NOW });
    assert.equal(choose(leaving, pod("loading", { ready: false }), pod("ready")).name, "ready");
    assert.equal(choose(leaving, pod("loading", { ready: false })).name, "loading");
  });

  it("uses the port named status", () => {
    const ports = [{ containerPort: 9090 }, { name: "status", containerPort: 7000 }];
    assert.deepEqual([choose(pod("a", { ports })).port, choose(pod("a")).port], [7000, 9091]);
  });

  for (const [terminated, expected] of [
    [{ message: '{"level":"info"}\nundrift: unknown flag --a\n' }, /code 1: undrift: unknown flag --a\.$/],
    [{ message: "TypeError: a\n    at b\n\nNode.js v24.1.0" }, /code 1: TypeError: a\.$/],
    [{ exitCode: 137, reason: "OOMKilled", message: "a log line" }, /Raise resources.limits.memory\.$/],
  ]) {
    it(`gives the last termination of a crash loop as ${expected}`, () => {
      const crashing = pod("a");
      const state = { waiting: { reason: "CrashLoopBackOff", message: "back-off 5m0s" } };
      const lastState = { terminated: { exitCode: 1, ...terminated } };
      crashing.status.containerStatuses = [{ name: "undrift", state, lastState }];
      assert.throws(() => choose(crashing), expected);
      crashing.status.containerStatuses[0].name = "sidecar";
      assert.equal(choose(crashing).name, "a");
    });
  }

  it("tells no agent from one that is not running", () => {
    assert.throws(() => choose(), /no Undrift agent in prod: no pod in ops/);
    assert.throws(() => choose(pod("a", { phase: "Pending" })), /ops\/a is Pending/);
  });
});
