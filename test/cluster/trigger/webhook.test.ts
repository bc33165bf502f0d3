import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:https";
import { allow, eventually, freePort, LOOPBACK, secret, until, useLab } from "../../lab";
import { CONFIG_MAPS, hasLine, recording, startTriggerAgent, tenantOf } from "./helpers";

/** From the range for documentation. It is only ever written into an EndpointSlice. */
const POD_IP = "192.0.2.10";
const BODY = recording({ body: "body" });

describe("webhook event sources", () => {
  const lab = useLab();
  let agent;

  before(async () => {
    agent = await startTriggerAgent(lab, { env: { POD_IP } });
  });

  const hook = async (more = {}) => ({
    port: String(await freePort()),
    endpoint: "/push",
    method: "POST",
    ...more,
  });
  const statusOf = async (url, options = {}) =>
    (await fetch(url, { method: "POST", body: "{}", ...options })).status;
  const ownPortOf = async (source) =>
    Number(
      /\/\/:(\d+)/.exec((await agent.finding(source, { details: hasLine(/\/\/:\d/) })).details.join())[1],
    );

  it("give Argo's payload for JSON, a form and a query", async () => {
    const tenant = await tenantOf(lab, agent);
    const push = await hook({ metadata: { team: "x" } });
    await tenant.source("hooks", { webhook: { push, ask: { ...push, method: "GET" } } });
    const dependencies = ["push", "ask"].map((name) => ({ name, eventSourceName: "hooks", eventName: name }));
    const keys = { seen: "[body,header.X-Github-Event,header.Authorization,metadata.team]" };
    await tenant.sensor("s", {
      dependencies,
      triggers: [
        recording(keys, { conditions: "push" }),
        recording(keys, { name: "asked", conditions: "ask", dependencyName: "ask" }),
      ],
    });

    const url = `http://${LOOPBACK}:${push.port}/push`;
    const reply = await fetch(url, {
      method: "POST",
      body: '\uFEFF{"id":12345678901234567891}',
      headers: { "x-GITHUB-event": "ping", authorization: "Bearer x" },
    });
    assert.deepEqual([reply.status, await reply.text()], [200, "success"]);
    await statusOf(url, {
      body: "a=1&a=2&__proto__=3",
      headers: { "content-type": "application/x-www-form-urlencoded" },
    });
    await fetch(`${url}?q=a+b`);
    await tenant.recorded([
      { seen: '[{"id":12345678901234567891},["ping"],["*** Masked Auth Secret ***"],"x"]' },
      { seen: '[{"a":["1","2"],"__proto__":["3"]},"x"]' },
    ]);
    await tenant.recorded([{ seen: '[{"q":["a b"]},"x"]' }], "asked");
  });

  it("refuse what is wrong, and take what is filtered out with a 200", async () => {
    const tenant = await tenantOf(lab, agent);
    const push = await hook({ maxPayloadSize: 1024, filter: { expression: "body.id == 4" } });
    const source = await tenant.source("hooks", { webhook: { push } });
    await tenant.sensor("s", { triggers: [BODY] });
    const url = tenant.url("push");
    const large = JSON.stringify({ id: 4, pad: "x".repeat(200_000) });
    const refused = [
      { method: "PUT" },
      { body: "" },
      { body: "id: 4" },
      { body: large },
      { body: new Blob([large]).stream(), duplex: "half" },
      { body: `${"[".repeat(200)}${"]".repeat(200)}` },
    ];
    for (const options of refused) assert.equal(await statusOf(url, options), 400);
    assert.equal(await statusOf(tenant.url("other")), 404);
    assert.equal((await fetch(`http://${LOOPBACK}:${push.port}/health`)).status, 200);

    await tenant.post({ id: 5 });
    await tenant.post({ id: 4 });
    await tenant.recorded([{ body: '{"id":4}' }]);
    await agent.finding(source, { details: hasLine(/push refused with 400: .* larger than 1 KiB$/) });
    await agent.finding(source, { details: hasLine(/push dropped: filter\.expression did not match$/) });
  });

  it("read their token and certificate as their own account, and demand both", async () => {
    const tenant = await tenantOf(lab, agent);
    const { cert, key } = lab.controlPlane.tls;
    await lab.kube.apply(secret(`${tenant.namespace}/keys`, { token: "s3cret\n", cert, key }));
    const keys = (name) => ({ name: "keys", key: name });
    const push = await hook({
      authSecret: keys("token"),
      serverCertSecret: keys("cert"),
      serverKeySecret: keys("key"),
    });
    const source = await tenant.source(
      "hooks",
      { webhook: { push } },
      { reason: "Forbidden", message: /runner lacks the RBAC rule get on secrets/ },
    );
    await tenant.account.grant({
      rules: [CONFIG_MAPS, allow("get", "secrets")],
      namespaces: [tenant.namespace],
    });
    const port = await ownPortOf(source);

    const post = async (authorization) => {
      const [reply] = await once(
        request({
          host: LOOPBACK,
          port,
          path: "/push",
          method: "POST",
          ca: cert,
          headers: { authorization },
        }).end("{}"),
        "response",
      );
      return reply.resume().statusCode;
    };
    assert.deepEqual(
      [await post("Bearer wrong"), await post(""), await post("Bearer s3cret")],
      [401, 401, 200],
    );
    assert.equal(await statusOf(tenant.url("push"), { headers: { authorization: "Bearer s3cret" } }), 404);
  });

  it("may share a port and a path, and each keeps its own across a restart", async () => {
    const push = await hook();
    const tenants = [await tenantOf(lab, agent), await tenantOf(lab, agent)];
    const sources = [];
    for (const tenant of tenants) {
      sources.push(await tenant.source("hooks", { webhook: { push } }));
      await tenant.sensor("s", { triggers: [BODY] });
    }
    const ports = await Promise.all(sources.map(ownPortOf));
    assert.equal(ports[0], Number(push.port));
    await agent.restart();
    assert.deepEqual(await Promise.all(sources.map(ownPortOf)), ports);

    for (const [index, tenant] of tenants.entries()) {
      await tenant.post(index);
      await statusOf(`http://${LOOPBACK}:${ports[index]}/push`, { body: String(index) });
    }
    for (const [index, tenant] of tenants.entries())
      await tenant.recorded(Array(2).fill({ body: String(index) }));

    await lab.kube.delete(sources[0]);
    await eventually(() => assert.rejects(statusOf(`http://${LOOPBACK}:${ports[0]}/push`)));
    await tenants[0].post({}, "push", 404);
  });

  it("keep Argo's Service, as their own account", async () => {
    const tenant = await tenantOf(lab, agent);
    const { namespace, account } = tenant;
    const push = await hook();
    const spec = {
      webhook: { push },
      service: { ports: [{ port: 80, targetPort: Number(push.port) }], metadata: { labels: { a: "b" } } },
    };
    const source = await tenant.source("hooks", spec, {
      reason: "Forbidden",
      message: /lacks the RBAC rule list on services/,
    });
    await tenant.post({});

    const rules = allow("list watch create patch delete", "services endpointslices.discovery.k8s.io");
    await account.grant({ rules, namespaces: [namespace] });
    const [service, slice] = [
      `Service ${namespace}/hooks-eventsource-svc`,
      `EndpointSlice ${namespace}/hooks-eventsource-svc`,
    ];
    const { endpoints, ports } = await until(() => lab.kube.find(slice));
    assert.deepEqual([endpoints[0].addresses, ports[0].port], [[POD_IP], Number(push.port)]);
    const made = await lab.kube.get(service);
    assert.deepEqual(
      [made.spec.ports[0].port, made.spec.ports[0].name, made.metadata.labels.a],
      [80, ports[0].name, "b"],
    );

    await lab.kube.delete(slice);
    await until(() => lab.kube.find(slice));
    const mark = await lab.audit.mark();
    await agent.restart();
    await agent.finding(source, { state: "in-sync" });
    assert.deepEqual(await mark.writes(agent, { namespace }), []);

    await tenant.source("hooks", { webhook: { push } }, null);
    for (const object of [service, slice]) await lab.kube.gone(object);

    await tenant.source("hooks", spec, null);
    await until(() => lab.kube.find(slice));
    await agent.stop();
    await lab.kube.patch(source, { spec: { service: null } });
    await agent.restart();
    for (const object of [service, slice]) await lab.kube.gone(object);
  });

  it("serve an endpoint with a variable, on both ports", async () => {
    const tenant = await tenantOf(lab, agent);
    const port = String(await freePort());
    await tenant.source("hooks", {
      webhook: { push: { port, endpoint: "/parcels/{id:[0-9]+}", method: "POST" } },
    });
    await tenant.sensor("s", { triggers: [recording({ id: "body.id" })] });
    await tenant.post({ id: "shared" }, "parcels/41");
    await tenant.post({ id: "neither" }, "parcels/new", 404);
    await fetch(`http://${LOOPBACK}:${port}/parcels/42`, { method: "POST", body: '{"id":"own"}' });
    await tenant.recorded([{ id: "shared" }, { id: "own" }]);
  });
});
