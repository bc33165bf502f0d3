import assert from "node:assert/strict";
import { once } from "node:events";
import { listen } from "../../../agent/serve/listen";
import { StatusServer } from "../../../agent/serve/status-server";
import { explainAbsence } from "../../../shared/client/status/absence";
import { displayFinding } from "../../../shared/client/status/display";
import { noticesFor } from "../../../shared/client/status/notices";
import { StatusFeed } from "../../../shared/client/stream/feed";
import { directRoute, loopbackRoute } from "../../../shared/client/stream/routes/route";
import { FallbackSource } from "../../../shared/client/stream/sources/fallback";
import { mergeRates } from "../../../shared/client/stream/sources/merge-rates";
import { MergedSource } from "../../../shared/client/stream/sources/merged";
import { ProblemEventStore } from "../../../shared/client/stream/sources/problem-event-store";
import { PROBLEM_EVENT_KEY } from "../../../shared/protocol/problem-event";
import { withExpectedAnswers } from "../../../shared/protocol/tokens";
import { finding, NOW, ref, snapshot, viewOf, watcher } from "./fixtures";

const DOWN = { state: "retrying", problem: "The agent stopped answering." };
const FORBIDDEN = { state: "retrying", problem: "You lack a permission.", cause: "forbidden" };

class StubSource {
  place = "prod";
  health = { state: "connecting" };
  view;
  follow(changed, signal) {
    Object.assign(this, { changed, signal });
  }
  says(fields) {
    this.set({ state: "live" }, viewOf(fields));
  }
  set(health, view = this.view && { ...this.view, live: false }) {
    Object.assign(this, { health, view });
    this.changed();
  }
}

describe("several agents", () => {
  function two() {
    const [a, b] = [new StubSource(), new StubSource()];
    const feed = new StatusFeed(new MergedSource("prod", new Map(Object.entries({ a, b }))));
    const states = () =>
      Array.from(feed.view.status.findings.values(), (one) => displayFinding(one, feed.view).state);
    return { a, b, feed, states };
  }
  const inScope = (namespace, agent = {}) => ({
    agent: { scope: [namespace], ...agent },
    findings: [finding(`Secret ${namespace}/db`, { id: "same" })],
  });

  it("gives no view until each has answered or failed", () => {
    const { a, b, feed } = two();
    a.says(inScope("east"));
    assert.deepEqual([feed.health.state, feed.view], ["connecting", undefined]);
    b.set(DOWN);
    assert.equal(feed.health.state, "live");
    assert.equal(
      explainAbsence({ namespace: "west" }, [], feed.view).summary,
      "Unknown · agent in b out of reach",
    );
    assert.equal(explainAbsence({ namespace: "east" }, [], feed.view).summary, "Not tracked in prod");
  });

  it("marks as unconfirmed only the findings of the one that is stale or down, though ids collide", () => {
    const { a, b, feed, states } = two();
    a.says({ ...inScope("east"), watchers: [watcher("secrets", { state: "stale" })] });
    b.says(inScope("west"));
    assert.deepEqual(states(), ["unconfirmed", "in-sync"]);
    a.says(inScope("east"));
    b.set(DOWN);
    assert.deepEqual(states(), ["in-sync", "unconfirmed"]);
    a.set(DOWN);
    assert.deepEqual([feed.health, feed.view.live], [DOWN, false]);
  });

  it("keeps each one's pause and features apart", () => {
    const { a, b, feed } = two();
    a.says(inScope("east", { paused: true }));
    b.says(inScope("west", { features: ["reflect"] }));
    assert.deepEqual(noticesFor(feed.view.status.agent), [
      "The agents watch only east and west.",
      "The agent in a is paused: it reports, but writes nothing.",
    ]);
    const absence = (namespace) => explainAbsence({ namespace }, ["reload"], feed.view).summary;
    assert.deepEqual(["east", "west", "north"].map(absence), [
      "Not tracked in prod",
      "The agent runs without reload",
      "Namespace not watched",
    ]);
  });

  it("answers a request to all only once all have, with the worst outcome", () => {
    const { a, b, feed } = two();
    const answer = (outcome) => ({
      object: ref("ConfigMap a/c"),
      token: withExpectedAnswers(2, "t"),
      outcome,
      message: "Done.",
      at: NOW,
    });
    a.says({ resyncs: [answer("blocked")] });
    b.says({});
    assert.deepEqual(feed.view.status.resyncs, []);
    b.says({ resyncs: [answer("in-sync")] });
    assert.deepEqual(feed.view.status.resyncs, [{ ...answer("blocked"), message: "a: Done. b: Done." }]);
  });

  it("stops them all at a failed login", () => {
    const { a, b, feed } = two();
    a.set({ state: "stopped", problem: "Log in again." });
    assert.deepEqual([feed.health.state, b.signal.aborted], ["stopped", true]);
  });

  it("adds up requests and histories, and counts a write that both saw once", () => {
    const rates = (endsAt, reads) => ({
      windowSeconds: reads.length,
      requests: [
        {
          verb: "list",
          resource: "secrets",
          recent: 1,
          total: 2,
          statuses: [{ status: 200, recent: 1, total: 2 }],
        },
      ],
      causes: [],
      observedWrites: [{ object: ref("Namespace shop"), manager: "flux", recent: 7 }],
      history: {
        stepSeconds: 15,
        endsAt: `2026-01-01T12:00:${endsAt}Z`,
        reads,
        writes: reads,
        apart: reads,
        observedWrites: reads,
      },
    });
    const { windowSeconds, requests, observedWrites, history } = mergeRates([
      rates("00", [1, 2, 3]),
      rates("14", [10, 20]),
    ]);
    assert.deepEqual(
      [windowSeconds, requests[0].total, requests[0].statuses],
      [3, 4, [{ status: 200, recent: 2, total: 4 }]],
    );
    assert.deepEqual([observedWrites.map(({ recent }) => recent), history.reads], [[7], [1, 2, 13]]);
  });
});

describe("falling back to Events", () => {
  it("lasts for as long as the stream is forbidden", () => {
    const [stream, events] = [new StubSource(), new StubSource()];
    const feed = new StatusFeed(new FallbackSource(stream, () => events));
    stream.set(DOWN);
    assert.equal(events.signal, undefined);
    stream.set(FORBIDDEN);
    events.set(FORBIDDEN);
    assert.match(feed.health.problem, /permission\. Its Events cannot be read either/);
    events.says({ agent: { fromEvents: true } });
    assert.deepEqual([feed.health.state, feed.view.status.agent.fromEvents], ["live", true]);
    stream.says({});
    assert.deepEqual([events.signal.aborted, feed.view.status.agent.fromEvents], [true, undefined]);
  });

  const event = (object, second, states, text) => ({
    involvedObject: ref(object),
    metadata: {
      namespace: "shop",
      creationTimestamp: "2026-01-01T12:00:00Z",
      annotations: {
        [PROBLEM_EVENT_KEY]:
          text ??
          JSON.stringify({
            at: `2026-01-01T12:00:0${second}.000Z`,
            problems: states.map((state) => finding(object, { state })),
          }),
      },
    },
  });

  it("keeps each object's latest problems, and nothing that an Event cannot prove", () => {
    const store = new ProblemEventStore(["shop"]);
    for (const one of [
      event("Secret shop/ended", 2, []),
      event("Secret shop/ended", 1, ["blocked"]),
      event("Secret shop/stands", 1, ["error", "in-sync"]),
      event("Secret other/forged", 1, ["error"]),
      event("Secret shop/broken", 1, [], "{"),
    ])
      store.add(one);
    const found = Array.from(
      store.status().findings.values(),
      ({ object, state }) => `${object.name} ${state}`,
    );
    assert.deepEqual(found, ["stands error"]);
  });

  it("takes from an Event no fix that the agent would never propose", () => {
    const keys = ["undrift.dev/rollout", "reflector.v1.k8s.emberstack.com/reflection-allowed"];
    const problems = keys.map((key) =>
      finding("Secret shop/db", { state: "blocked", fix: { key, value: "true" } }),
    );
    const store = new ProblemEventStore(["shop"]);
    store.add(event("Secret shop/db", 0, [], JSON.stringify({ at: "2026-01-01T12:00:00Z", problems })));
    const offered = Array.from(store.status().findings.values(), ({ fix }) => fix?.key);
    assert.deepEqual(offered, [keys[0], undefined]);
  });

  it("lets no Event that is dated in the future hide those that are created after it", () => {
    const early = event("Secret shop/db", 0, [], '{"at":"2999-01-01T00:00:00Z","problems":[]}');
    const late = event("Secret shop/db", 5, ["error"]);
    late.metadata.creationTimestamp = "2026-01-01T12:00:05Z";
    const store = new ProblemEventStore(["shop"]);
    for (const one of [early, late, early]) store.add(one);
    assert.equal(store.status().findings.size, 1);
  });
});

describe("a local agent's stream", () => {
  it("is only for whoever has its key", async () => {
    const { agent, rates } = snapshot();
    const none = () => [];
    const source = {
      agent: () => agent,
      rates: () => rates,
      findings: none,
      watchers: none,
      activity: none,
      resyncs: none,
    };
    const server = new StatusServer(source, "right");
    const address = await listen(server.http, { host: "127.0.0.1", port: 0 }, "status-listen");
    const port = Number(address.split(":")[1]);
    try {
      for (const route of [directRoute(`ws://${address}`), loopbackRoute(port, "wrong")])
        await assert.rejects(once(await route.dial(), "message"), /401/);
      const socket = await loopbackRoute(port, "right").dial();
      assert.match(String(await once(socket, "message")), /"snapshot"/);
    } finally {
      server.close();
    }
  });
});
