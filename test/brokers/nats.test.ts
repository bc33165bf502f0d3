import assert from "node:assert/strict";
import { connect, headers, nkeys } from "@nats-io/transport-node";
import { subscribe } from "../../agent/trigger/brokers/nats-client";
import { startTriggerAgent } from "../cluster/trigger/helpers";
import { freePort, LOOPBACK, until, useLab } from "../lab";
import { brokerTenant, key, RECONNECTS, sessionOnLoopback, UNKNOWN_HOST, WHOLE_PAYLOAD } from "./helpers";
import { LOGIN, SETUP_TIMEOUT_MS, startNats } from "./servers";

describe("a nats source, on a NATS server", () => {
  const lab = useLab();
  const user = nkeys.createUser();
  let nats;
  let secure;
  let agent;
  let tenant;

  before(async function () {
    this.timeout(SETUP_TIMEOUT_MS);
    const users = `
      { user: "${LOGIN.username}", password: "${LOGIN.password}", permissions: { subscribe: { deny: "private.>" } } }
      { nkey: "${user.getPublicKey()}" }`;
    nats = await startNats(lab, `authorization { timeout: 30, users: [${users}\n] }`);
    secure = await startNats(lab, 'authorization { timeout: 30, token: "t0ken" }', { tls: true });
    agent = await startTriggerAgent(lab, { flags: [`--trigger-broker-allow=${nats.host},${secure.host}`] });
  });

  beforeEach(async () => {
    const seed = `# The tests' user\n${Buffer.from(user.getSeed())}\n`;
    const keys = { ...LOGIN, seed, token: "t0ken", ca: lab.controlPlane.tls.cert };
    tenant = await brokerTenant(lab, agent, "nats", keys);
  });

  const spec = (more = {}) => ({
    url: `nats://${nats.host}`,
    subject: `${tenant.namespace}.*`,
    auth: { basic: { username: key("username"), password: key("password") } },
    jsonBody: true,
    ...more,
  });
  const publish = async (bodies, options?) => {
    const connection = await connect({ servers: nats.host, user: LOGIN.username, pass: LOGIN.password });
    for (const body of bodies)
      connection.publish(
        `${tenant.namespace}.new`,
        typeof body === "string" ? body : JSON.stringify(body),
        options,
      );
    await connection.drain();
  };

  it("gives Argo's payload, from the first of its servers that it may use", async () => {
    await tenant.consume(
      spec({ url: `nats://${LOOPBACK}:${await freePort()}, ${nats.host}`, queue: "group" }),
    );
    await tenant.record(WHOLE_PAYLOAD);
    const header = headers();
    header.append("Trace", "a");
    await publish([{ n: 1 }], { headers: header });
    const { payload } = await until(async () => (await tenant.records())[0]);
    assert.deepEqual(JSON.parse(payload), {
      subject: `${tenant.namespace}.new`,
      header: { Trace: ["a"] },
      body: { n: 1 },
    });
  });

  it("rejects a message that is not JSON, and keeps the order of the rest", async () => {
    const source = await tenant.consume(spec());
    await tenant.record();
    await publish(["text"]);
    await agent.finding(source, { reason: "MessageRejected", message: /not JSON/ });
    await publish([{ n: 1 }, { n: 2 }, { n: 3 }]);
    await tenant.saw(1, 2, 3);
  });

  it("names wrong credentials and a forbidden subject, and recovers", async () => {
    await tenant.setKeys({ password: "wrong-password" });
    const source = await tenant.consume(spec(), {
      reason: "BrokerRefused",
      message: /Authorization Violation/,
    });
    await tenant.setKeys();
    await agent.finding(source, { state: "in-sync" }, RECONNECTS);
    await tenant.consume(spec({ subject: "private.a" }), { reason: "BrokerRefused", message: /Permissions/ });
  });

  it("logs in with an NKey", async () => {
    await tenant.consume(spec({ auth: { nkey: key("seed") } }));
    await tenant.record();
    await publish([{ n: 1 }]);
    await tenant.saw(1);
  });

  it("uses TLS with a token, and checks the certificate", async () => {
    const withTls = spec({ url: `tls://${secure.host}`, auth: { token: key("token") } });
    await tenant.consume(withTls, { reason: "BrokerUnreachable", message: /certificate/ });
    await tenant.consume({ ...withTls, tls: { caCertSecret: key("ca") } });
  });

  it("connects to the address that was approved for a name, and checks the certificate against the name", async () => {
    const to = (host) => {
      const urls = [new URL(`tls://${host}:${secure.port}`)];
      const tls = { ca: lab.controlPlane.tls.cert };
      return subscribe({ urls, subject: "a", token: "t0ken", tls }, sessionOnLoopback(lab));
    };
    await to("kubernetes.default.svc");
    await assert.rejects(to(UNKNOWN_HOST), /Host: broker\.invalid\. is not/);
  });

  it("counts what it drops while a Sensor has no room", async () => {
    const source = await tenant.consume(spec());
    const sensor = await tenant.record(undefined, { atLeastOnce: true });
    await lab.kube.annotate(sensor, { "undrift.dev/paused": "true" });
    await agent.finding(sensor, { reason: "Paused" });
    await publish(Array.from({ length: 60 }, (_, n) => ({ n, filler: "x".repeat(400_000) })));
    await agent.finding(source, { reason: "QueueFull", summary: /^dropped \d+ messages$/ });
  });

  it("reports a server that is down, and goes on when it is back", async () => {
    const source = await tenant.consume(spec());
    await tenant.record();
    await nats.kill();
    await agent.finding(source, { reason: "BrokerUnreachable" });
    await nats.start();
    await agent.finding(source, { state: "in-sync" }, RECONNECTS);
    await publish([{ n: 1 }]);
    await tenant.saw(1);
  });
});
