import assert from "node:assert/strict";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { planHandOver } from "../../../agent/migrate/argo";
import { send } from "../../../agent/trigger/http/send";
import { ParameterResolver } from "../../../shared/features/trigger/events/parameter-resolver";
import { FieldIndex } from "../../../shared/features/trigger/fields/field-facts";
import { resolveAction } from "../../../shared/features/trigger/firing/resolve-action";
import { readEventSource } from "../../../shared/features/trigger/spec/event-source";
import { readSensor } from "../../../shared/features/trigger/spec/sensor";
import { LOOPBACK, listen } from "../../lab";
import { event, eventSource, from, sensor, specOf } from "./helpers";

const slackToken = { name: "slack", key: "token" };
const triggers = (slack) => [
  { template: { name: "tell", slack: { slackToken, channel: "#ops", ...slack } } },
];

describe("the slack trigger", () => {
  let posts;
  let answers;
  let waits;
  let memory;
  let port;
  /** Answers as `chat.postMessage` does. */
  const server = createServer(async (request, response) => {
    posts.push(await json(request));
    const isAuthorized =
      request.url === "/api/chat.postMessage" && request.headers.authorization === "Bearer xoxb-1";
    const usual = isAuthorized ? { ok: true, ts: `1.${posts.length}` } : { ok: false, error: "invalid_auth" };
    const [status, body, headers] = answers.shift() ?? [200, usual];
    response.writeHead(status, headers).end(JSON.stringify(body));
  });

  before(async () => {
    port = await listen(server);
  });
  after(() => server.close().closeAllConnections());
  beforeEach(() => {
    [posts, answers, waits, memory] = [[], [], [], new Map()];
  });

  function fire(slack, payload = {}) {
    const resolver = new ParameterResolver(new Map([["push", event(payload)]]));
    const { type, spec } = resolveAction(specOf({ triggers: triggers(slack) }).triggers[0], resolver);
    return type.execute(spec, {
      resolver,
      memory,
      sensor: { namespace: "shop", name: "s" },
      cluster: { get: async () => ({ data: { token: btoa("xoxb-1\n") } }) },
      sleep: async (ms) => waits.push(ms),
      callApi(request) {
        assert.equal(request.url.origin, "https://slack.com");
        const url = new URL(request.url.pathname, `http://${LOOPBACK}:${port}`);
        return send({ ...request, url }, { headers: new Map() }, [LOOPBACK], new AbortController().signal);
      },
    });
  }

  it("posts the message that its parameters make", async () => {
    const slack = {
      blocks: '[{"type":"divider"}]',
      sender: { username: "CI", icon: ":tada:" },
      parameters: [from("text", "message")],
    };
    assert.deepEqual(await fire(slack, { text: 'a "b"' }), { done: "posted to ops in Slack" });
    assert.deepEqual(posts, [
      { channel: "ops", text: 'a "b"', blocks: [{ type: "divider" }], username: "CI", icon_emoji: ":tada:" },
    ]);
  });

  it("replies to the first message with the same key", async () => {
    for (const messageAggregationKey of ["a", "b", "a", "a"])
      await fire({ message: "x", thread: { messageAggregationKey, broadcastMessageToChannel: true } });
    assert.deepEqual(
      posts.map((post) => post.reply_broadcast && post.thread_ts),
      [undefined, undefined, "1.1", "1.1"],
    );
  });

  it("fails with Slack's code, though the status is 200", async () => {
    answers = [[200, { ok: false, error: "not_in_channel" }]];
    await assert.rejects(fire({ message: "x" }), /Slack answered not_in_channel; invite the app/);
    await assert.rejects(fire({}), /no message, attachments or blocks/);
  });

  it("waits as long as a rate limit asks, three times", async () => {
    const limited = [429, { ok: false, error: "ratelimited" }, { "retry-after": "7" }];
    answers = [limited];
    await fire({ message: "x" });
    assert.deepEqual([waits, posts.length], [[7000], 2]);
    answers = Array(4).fill(limited);
    await assert.rejects(fire({ message: "x" }), /Slack answered ratelimited/);
  });

  it("reads no more than 1 MiB of an answer", async () => {
    answers = [[200, "x".repeat(2 ** 20)]];
    await assert.rejects(fire({ message: "x" }), { code: "the answer is larger than 1 MiB" });
  });

  it("refuses blocks that are not a JSON list", () => {
    const [lint] = readSensor(sensor({ triggers: triggers({ blocks: "[{" }) })).lints;
    assert.match(lint.message, /^blocks must be text that holds a JSON list/);
  });
});

describe("the fields of a forge's event", () => {
  const webhook = { port: "12000", endpoint: "/push", url: "https://hooks.example.com" };
  const messagesOf = (spec) => readEventSource(eventSource(spec)).lints.map(({ message }) => message);

  it("are offered to the editor", () => {
    const index = new FieldIndex();
    readEventSource(eventSource({ github: { a: {} }, gitlab: { b: { events: [""] } } }), index);
    assert.ok(index.at(["spec", "github", "a"]).members.includes("webhookSecret"));
    assert.ok(index.at(["spec", "github", "a", "webhook"]).members.includes("url"));
    assert.ok(index.at(["spec", "gitlab", "b", "events", 0]).values.includes("PushEvents"));
  });

  it("give the hosts that a hand-over must list, beside Slack's", () => {
    const push = { webhook, apiToken: slackToken, events: ["push"], organizations: ["acme"] };
    const named = (name, object) => ({ ...object, metadata: { namespace: "shop", name } });
    const { steps } = planHandOver({
      eventSources: [named("hooks", eventSource({ github: { push } }))],
      sensors: [named("s", sensor({ triggers: triggers({ message: "x" }) }))],
      services: [],
    });
    assert.match(steps[0], /^Add --trigger-http-allow=api.github.com,slack.com to triggers.args/);
  });

  it("say what a slip leads to", () => {
    assert.match(
      messagesOf({ github: { a: { webhook, webhookSecrt: slackToken } } })[0],
      /anyone who reaches the port can send an event. Did you mean webhookSecret/,
    );
    const inactive = { webhook, apiToken: slackToken, events: ["push"], organizations: ["acme"] };
    assert.match(messagesOf({ github: { a: inactive } })[0], /^active is not true, so GitHub sends nothing/);
    assert.match(
      messagesOf({ github: { a: { webhook } }, gitlab: { b: { webhook } } })[0],
      /port of the github event a/,
    );
  });
});
