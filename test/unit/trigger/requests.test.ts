import assert from "node:assert/strict";
import { ParameterResolver } from "../../../shared/features/trigger/events/parameter-resolver";
import { resolveAction } from "../../../shared/features/trigger/firing/resolve-action";
import { httpRequestFor } from "../../../shared/features/trigger/trigger-types/http/request";
import { applyObject } from "../../../shared/features/trigger/trigger-types/k8s/apply";
import { parseManifest } from "../../../shared/features/trigger/trigger-types/k8s/spec";
import { VERSION } from "../../../shared/util/version";
import { DEPENDENCY, event, from, specOf } from "./helpers";

const PUSH = event({
  body: {
    name: "web",
    replicas: 3,
    ok: true,
    labels: { a: "b" },
    none: null,
    id: 12345678901234567891n,
    host: "b.example",
  },
});
const resolverOf = (one = PUSH) => new ParameterResolver(new Map([["push", one]]));
const triggerOf = (template, more = {}) =>
  specOf({
    dependencies: [DEPENDENCY, { ...DEPENDENCY, name: "absent" }],
    triggers: [{ template: { name: "Make it!", ...template }, ...more }],
  }).triggers[0];
const widget = (spec = {}) => ({
  resource: { apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "w" }, spec },
});

async function writesOf(k8s, { live = undefined, namespaced = true, resolver = resolverOf(), ...more } = {}) {
  const writes = [];
  const cluster = {
    isNamespaced: async () => namespaced,
    get: async () => live,
    write: async (write) => void writes.push(write),
  };
  const trigger = triggerOf({ k8s }, more);
  await applyObject(
    resolveAction(trigger, resolver).spec,
    { sensor: { namespace: "shop", name: "s" }, trigger: trigger.name, resolver, now: 5 },
    cluster,
  );
  return writes;
}
const valueFrom = async (src, operation?) =>
  (await writesOf({ source: widget({ value: "old" }), parameters: [from(src, "spec.value", operation)] }))[0]
    .body.spec.value;

describe("parameters", () => {
  const cases = [
    ["a number as text", "body.replicas", "3"],
    ["an object as JSON text", "body.labels", '{"a":"b"}'],
    ["null as text", "body.none", "null"],
    ["a long integer with all its digits", "body.id", "12345678901234567891"],
    ["a raw number", { dataKey: "body.replicas", useRawData: true }, 3],
    ["a raw boolean", { dataKey: "body.ok", useRawData: true }, true],
    ["a raw object", { dataKey: "body.labels", useRawData: true }, { a: "b" }],
    [
      "a template as text, even if raw",
      { dataTemplate: "{{ .Input.body.replicas }}", useRawData: true },
      "3",
    ],
    [
      "the key when the template fails",
      { dataTemplate: "{{ .Input.missing }}", dataKey: "body.name", value: "x" },
      "web",
    ],
    ["the default when the key is missing", { dataKey: "body.missing", value: "fallback" }, "fallback"],
    ["an empty default", { dataKey: "body.missing", value: "" }, ""],
    ["the default when nothing is asked for", { value: "fallback" }, "fallback"],
    ["the context", { contextTemplate: "{{ .Input.subject | title }}" }, "Push"],
    ["the data in place of the context", { contextKey: "type", dataKey: "body.name" }, "web"],
    [
      "the default for a dependency with no event",
      { dependencyName: "absent", dataKey: "a", value: "fallback" },
      "fallback",
    ],
    [
      "nothing for a dependency with no event and no default",
      { dependencyName: "absent", dataKey: "a" },
      "old",
    ],
  ];
  for (const [name, src, expected] of cases)
    it(`write ${name}`, async () => assert.deepEqual(await valueFrom(src), expected));

  it("append and prepend", async () => {
    assert.deepEqual(
      [await valueFrom("body.name", "append"), await valueFrom("body.name", "prepend")],
      ["oldweb", "webold"],
    );
  });

  it("write the whole event only when asked for nothing", async () => {
    assert.deepEqual(JSON.parse(await valueFrom({})), {
      context: PUSH.context,
      data: Buffer.from(PUSH.data).toString("base64"),
    });
    await assert.rejects(valueFrom("body.missing"), {
      message: "a parameter has no value from push: the event has no body.missing",
    });
  });

  it("refuse to round a long integer", () =>
    assert.rejects(valueFrom({ dataKey: "body.id", useRawData: true }), /too long to be written exactly/));

  it("edit the template first, and the object after", async () => {
    const [{ target }] = await writesOf(
      { source: widget(), parameters: [from({ value: "-2" }, "metadata.name", "append")] },
      { parameters: [from("body.name", "k8s.source.resource.metadata.name")] },
    );
    assert.equal(target.name, "web-2");
  });

  it("cannot turn a source into a file", async () => {
    await assert.rejects(
      writesOf({ source: widget() }, { parameters: [from("body.name", "k8s.source.file.path")] }),
      /file is not supported.* See k8s\.source\.file$/,
    );
  });
});

describe("a k8s trigger's request", () => {
  it("creates with the three labels, in the Sensor's namespace", async () => {
    const [{ body }] = await writesOf({ source: widget() });
    const labels = {
      "events.argoproj.io/sensor": "s",
      "events.argoproj.io/trigger": "Make-it",
      "events.argoproj.io/action-timestamp": "5",
    };
    assert.deepEqual(body.metadata, { name: "w", namespace: "shop", labels });
  });

  it("drops the namespace of a cluster-scoped object", async () => {
    const [{ body, target }] = await writesOf(
      { source: widget(), parameters: [from("body.name", "metadata.namespace")] },
      { namespaced: false },
    );
    assert.deepEqual(["namespace" in body.metadata, "namespace" in target], [false, false]);
  });

  it("merges maps and replaces lists in an update, and skips one that changes nothing", async () => {
    const live = {
      ...widget({ map: { a: 1 }, list: [1, 2] }).resource,
      metadata: { name: "w", namespace: "shop", resourceVersion: "7" },
    };
    const [{ body }] = await writesOf(
      { operation: "update", source: widget({ map: { b: 2 }, list: [3] }) },
      { live },
    );
    assert.deepEqual([body.spec, body.metadata.resourceVersion], [{ map: { a: 1, b: 2 }, list: [3] }, "7"]);
    assert.deepEqual(
      await writesOf({ operation: "update", source: widget({ map: { a: 1 } }) }, { live }),
      [],
    );
  });

  it("never deletes without a name", async () => {
    await assert.rejects(
      writesOf({ operation: "delete", source: widget(), parameters: [from({ value: "" }, "metadata.name")] }),
      /has no name/,
    );
  });

  it("reads inline YAML as Kubernetes does", () => {
    assert.deepEqual(parseManifest("\uFEFFmode: 0644\r\nok: yes\r\nday: 2026-07-18\r\nat: 12:30\r\n"), {
      mode: 420,
      ok: true,
      day: "2026-07-18",
      at: "12:30",
    });
  });
});

describe("an http trigger's request", () => {
  const requestOf = (http) => {
    const resolver = resolverOf();
    return httpRequestFor(
      resolveAction(triggerOf({ http: { url: "https://a.example/", ...http } }), resolver).spec,
      resolver,
    );
  };

  it("builds a body from nothing, and skips a dependency with no event", () => {
    const absent = { dependencyName: "absent", dataKey: "a" };
    const { body, headers, method } = requestOf({
      payload: [
        from("body.name", "a.name"),
        from({ dataKey: "body.id", useRawData: true }, "id"),
        from(absent, "b"),
      ],
      dynamicHeaders: [from("body.name", "X-Name"), from(absent, "X-Absent")],
    });
    assert.deepEqual(
      [method, body, [...headers]],
      [
        "POST",
        '{"a":{"name":"web"},"id":12345678901234567891}',
        [
          ["x-name", "web"],
          ["user-agent", `undrift/${VERSION}`],
        ],
      ],
    );
  });

  it("takes a value with no dest for the whole body", () =>
    assert.equal(requestOf({ payload: [from("body.labels")] }).body, '{"a":"b"}'));

  it("checks the URL after parameters apply", () => {
    assert.equal(
      requestOf({ url: "https://", parameters: [from("body.host", "url", "append")] }).url.host,
      "b.example",
    );
    assert.throws(
      () => requestOf({ parameters: [from({ value: "file:///etc/hosts" }, "url")] }),
      /url is not a valid url.* See http\.url$/,
    );
  });
});

describe("what is reported of an event", () => {
  const taking = (one, ...sources) => {
    const resolver = resolverOf(one);
    for (const { source } of triggerOf({ log: {} }, { parameters: sources.map((src) => from(src, "a")) })
      .parameters)
      resolver.valueOf(source);
    return resolver;
  };

  it("leaves out what a server quotes back", () => {
    const resolver = taking(PUSH, "body.host", "body.name");
    assert.equal(
      resolver.redactMessage(
        'admission webhook "guard" denied "web": Invalid value: "{\\"live\\":1}", b.example is bad',
        ["web"],
      ),
      'admission webhook "guard" denied "web": Invalid value: "…", … is bad',
    );
  });

  it("names no host or object that is only a part of a Secret's value", () => {
    const about = { apiVersion: "v1", kind: "Secret", namespace: "shop", name: "hook" };
    const secret = { ...event({ url: "https://T0ken.hook.example/path", long: "ab".repeat(40) }), about };
    const resolver = taking(secret, "url", "long");
    for (const name of ["t0ken.hook.example", `${"ab".repeat(29)}x7k2p`])
      assert.equal(resolver.redactName(name), "[from the event]");
    for (const name of ["hook", "other.example"]) assert.equal(resolver.redactName(name), name);
  });

  it("names a Secret, but nothing made of its data", () => {
    const about = { apiVersion: "v1", kind: "Secret", namespace: "shop", name: "db" };
    const secret = {
      ...event({ body: { metadata: { name: "db" }, data: { password: "aHVudGVyMg==" } } }),
      about,
    };
    assert.equal(taking(secret, "body.metadata.name").redactName("copy-of-db"), "copy-of-db");
    const resolver = taking(secret, { dataTemplate: "{{ b64dec .Input.body.data.password }}" });
    assert.equal(resolver.redactName("user-hunter2"), "[from the event]");
    assert.doesNotMatch(resolver.redactMessage("HUNTER is too short"), /HUNTER/);
  });
});
