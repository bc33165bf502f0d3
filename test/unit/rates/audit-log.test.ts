import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { RequestDeduplicator } from "../../../shared/rates/audit/deduplicator";
import { readAuditLogs } from "../../../shared/rates/audit/read-logs";
import { undrift } from "../cli/undrift";

const USER = "system:serviceaccount:ops:scaler";
const timeAt = (second) => new Date(Date.UTC(2026, 2, 1, 10, 0, second)).toISOString().replace("Z", "000Z");

function event(id, second, verb, objectRef, more = {}) {
  return {
    kind: "Event",
    apiVersion: "audit.k8s.io/v1",
    auditID: `id-${id}`,
    stage: "ResponseComplete",
    requestURI: "/somewhere?quoted=%22",
    verb,
    user: { username: USER, groups: ["system:authenticated"] },
    userAgent: "scaler/v1.2 (linux/amd64)",
    objectRef,
    responseStatus: { code: 200 },
    requestReceivedTimestamp: timeAt(second),
    stageTimestamp: timeAt(second),
    annotations: { reason: 'allowed by "größe" {of} [x], \\' },
    ...more,
  };
}

const STATE = { resource: "configmaps", namespace: "ops", name: "state" };
const SCALE = {
  resource: "deployments",
  apiGroup: "apps",
  namespace: "ops",
  name: "web",
  subresource: "scale",
};
const EVENTS = [
  event(1, 0, "get", STATE),
  event(2, 1, "update", STATE),
  event(3, 2, "update", STATE, { responseStatus: { code: 409 } }),
  event(4, 4, "patch", SCALE),
  event(5, 10, "list", { resource: "nodes" }, { user: { username: "ada" }, userAgent: "kubectl/v1.34" }),
];

const json = (value) => JSON.stringify(value);
const indented = (value) => JSON.stringify(value, null, 2);
const lines = (values, spell = json) => values.map((value) => `${spell(value)}\n`).join("");
const csv = (rows, delimiter = ",") =>
  rows.map((row) => `${row.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(delimiter)}\r\n`).join("");
const LOG = lines(EVENTS);

function googleEntry({ auditID, verb, user, userAgent, objectRef, responseStatus, stageTimestamp }) {
  const { apiGroup = "core", namespace, resource, name, subresource } = objectRef;
  const path = [apiGroup, "v1", namespace && `namespaces/${namespace}`, resource, name, subresource];
  return {
    operation: { id: auditID, producer: "k8s.io" },
    protoPayload: {
      authenticationInfo: { principalEmail: user.username },
      methodName: `io.k8s.${apiGroup}.v1.${resource}.${verb}`,
      requestMetadata: { callerSuppliedUserAgent: userAgent },
      resourceName: path.filter(Boolean).join("/"),
      serviceName: "k8s.io",
      status: responseStatus.code === 200 ? {} : { code: 10 },
    },
    timestamp: stageTimestamp,
  };
}

const azureRow = (one) => ({
  AuditId: one.auditID,
  Stage: one.stage,
  Verb: one.verb,
  User: json(one.user),
  UserAgent: one.userAgent,
  ObjectRef: json(one.objectRef),
  ResponseStatus: json(one.responseStatus),
  RequestReceivedTime: one.requestReceivedTimestamp,
});
const azureRecord = (one) => ({ category: "kube-audit", properties: { log: json(one), stream: "stdout" } });
const cloudWatch = (one) => ({ timestamp: 1, message: json(one) });
const received = (one) => ({ ...one, stage: "RequestReceived", responseStatus: undefined });
const AZURE_TABLE = [Object.keys(azureRow(EVENTS[0])), ...EVENTS.map((one) => Object.values(azureRow(one)))];

const FORMS = {
  "both stages": lines(EVENTS.flatMap((one) => [received(one), one])),
  "both stages, newest first": lines(EVENTS.flatMap((one) => [received(one), one]).reverse()),
  "two exports that overlap": LOG + lines(EVENTS.slice(2)),
  "CRLF, a byte-order mark and blank lines": `\ufeff${LOG.replaceAll("\n", "\r\n\r\n")}`,
  "no last newline": LOG.trimEnd(),
  "UTF-16": Buffer.from(`\ufeff${LOG}`, "utf16le"),
  "UTF-16, big-endian": Buffer.from(`\ufeff${LOG}`, "utf16le").swap16(),
  "UTF-16 with no byte-order mark": Buffer.from(LOG, "utf16le"),
  "big-endian UTF-16 with no byte-order mark": Buffer.from(LOG, "utf16le").swap16(),
  "gzipped UTF-16": gzipSync(Buffer.from(`\ufeff${LOG}`, "utf16le")),
  "Latin-1, which is not valid UTF-8": Buffer.from(LOG, "latin1"),
  "lines with coloured prefixes": lines(EVENTS, (one) => `${"\x1b[32m\x01+\x1b[0m".repeat(9)} ${json(one)}`),
  "zero bytes between records": LOG.replace("\n", `\n${"\0".repeat(300)}`),
  gzip: gzipSync(LOG),
  "gzip files joined": Buffer.concat([gzipSync(lines(EVENTS.slice(0, 2))), gzipSync(lines(EVENTS.slice(2)))]),
  "jq's indentation": lines(EVENTS, indented),
  "users flattened by jq": lines(EVENTS.map((one) => ({ ...one, user: one.user.username }))),
  "a list": json(EVENTS),
  "a webhook's EventList": json({ kind: "EventList", metadata: {}, items: EVENTS }),
  "the API server's other output": `I0301 10:00:00 server.go:1] Serving "securely"\n${LOG}`,
  "EKS: filter-log-events": indented({ events: EVENTS.map(cloudWatch), searchedLogStreams: [] }),
  "EKS: an export to S3": gzipSync(lines(EVENTS, (one) => `${one.stageTimestamp} ${json(one)}`)),
  "EKS: Firehose": gzipSync(gzipSync(EVENTS.map((one) => json({ logEvents: [cloudWatch(one)] })).join(""))),
  "EKS: get-query-results": indented({
    results: EVENTS.map((one) => [{ field: "@message", value: json(one) }]),
  }),
  "EKS: Logs Insights": indented(EVENTS.map((one) => ({ "@timestamp": "", "@message": one }))),
  "EKS: CSV": csv([["timestamp", "message"], ...EVENTS.map((one) => ["1", json(one)])]),
  "GKE: gcloud logging read": indented(EVENTS.map(googleEntry).reverse()),
  "GKE: a sink": lines(EVENTS.map(googleEntry)),
  "AKS: a storage account": lines(EVENTS.map(azureRecord)),
  "AKS: Event Hubs": json({ records: EVENTS.map(azureRecord) }),
  "AKS: AzureDiagnostics": indented(EVENTS.map((one) => ({ Category: "kube-audit", log_s: json(one) }))),
  "AKS: AKSAudit": indented(EVENTS.map(azureRow)),
  "AKS: CSV with headings for people": csv(AZURE_TABLE)
    .replace("AuditId", "AUDIT ID")
    .replace("Time", " time [UTC]"),
  "AKS: CSV with a title and semicolons": `Audit of prod\r\n\r\n${csv(AZURE_TABLE, ";")}`,
};

function read(content, chunkSize = 65_536) {
  const bytes = Buffer.from(content);
  const chunks = [];
  for (let at = 0; at < bytes.length; at += chunkSize) chunks.push(bytes.subarray(at, at + chunkSize));
  return readAuditLogs([{ name: "audit.log", open: () => Readable.from(chunks) }]);
}

describe("an audit log", () => {
  it("gives each client's rates, verbs and objects", async () => {
    const { seconds, requests, clients, warnings } = await read(LOG);
    const [{ active, objects, ...scaler }, ada] = clients;
    assert.deepEqual([seconds, requests, warnings], [10, 5, []]);
    assert.deepEqual(scaler, {
      ...{ user: USER, as: undefined, program: "scaler", verbs: { update: 2, get: 1, patch: 1 } },
      ...{ requests: 4, writes: 3, failed: 1, unchangedAtLeast: 0, perSecond: 0.4, writesPerSecond: 0.3 },
    });
    assert.deepEqual([active.seconds, active.perSecond, ada.active.perSecond], [4, 1, null]);
    assert.deepEqual(
      objects.map(({ resource, name, verbs }) => [resource, name, verbs]),
      [
        ["configmaps", "state", { update: 2, get: 1 }],
        ["deployments.apps/scale", "web", { patch: 1 }],
      ],
    );
  });

  for (const [name, content] of Object.entries(FORMS)) {
    it(`reads the same as ${name}`, async () => {
      assert.deepEqual(json(await read(content)), json(await read(LOG)));
    });
  }

  it("keeps a name that is not ASCII, in each encoding", async () => {
    const username = "größe 上尚 🙂";
    const log = lines([...EVENTS, event(6, 5, "get", STATE, { user: { username } })]);
    const utf16 = [log, `\ufeff${log}`].map((text) => Buffer.from(text, "utf16le"));
    for (const bytes of [log, ...utf16, ...utf16.map((each) => Buffer.from(each).swap16())]) {
      assert.equal((await read(bytes, 7)).clients.at(-1).user, username);
    }
  });

  it("reads the same however it is cut into chunks", async () => {
    const whole = json(await read(LOG));
    const property = fc.asyncProperty(
      fc.constantFrom(...Object.values(FORMS)),
      fc.integer({ min: 1, max: 200 }),
      async (content, size) => assert.equal(json(await read(content, size)), whole),
    );
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it("loses only the line that was cut, wherever it was cut, and says so", async () => {
    const extra = json(event(9, 3, "get", STATE));
    for (let length = 1; length < extra.length; length += 3) {
      const { requests, warnings } = await read(
        `${json(EVENTS[0])}\n${extra.slice(0, length)}\n${lines(EVENTS.slice(1))}`,
      );
      assert.deepEqual([requests, warnings], [5, ["audit.log:2: a record is cut short. It is left out."]]);
      assert.equal((await read(`${extra.slice(length)}\n${LOG}`)).requests, 5);
    }
  });

  it("says so when a log service has cut an event short", async () => {
    const { requests, warnings } = await read(LOG + json({ message: json(EVENTS[0]).slice(0, 150) }));
    assert.equal(requests, 5);
    assert.match(warnings.join(), /^audit\.log:6: a record holds an event that is cut short/);
  });

  it("keeps what comes before the damage in a gzip file", async () => {
    const { requests, warnings } = await read(gzipSync(LOG).subarray(0, -6));
    assert.deepEqual(
      [requests, warnings],
      [5, ["audit.log is a damaged gzip file, and was read only in part."]],
    );
  });

  it("passes over a record that is too long", async () => {
    const { requests, warnings } = await read(`{"a":"${"x".repeat(17 * 2 ** 20)}"}\n${LOG}`);
    assert.deepEqual(
      [requests, warnings],
      [5, ["audit.log:1: a record is longer than 16 MiB. It is left out."]],
    );
  });

  it("counts a watch once, and does not stretch the log back to when it began", async () => {
    const watch = event(6, 5, "watch", STATE, { requestReceivedTimestamp: timeAt(-600) });
    const { requests, seconds } = await read(LOG + lines([{ ...watch, stage: "ResponseStarted" }, watch]));
    assert.deepEqual([requests, seconds], [6, 10]);
  });

  it("counts a watch once in a log that was trimmed of its ids", async () => {
    const watch = event(6, 5, "watch", STATE, { auditID: undefined });
    const stages = [received(watch), { ...watch, stage: "ResponseStarted" }, watch];
    assert.equal((await read(lines(stages))).requests, 1);
  });

  it("counts a followed log once, however many requests come before it ends", () => {
    const passed = [];
    const requests = new RequestDeduplicator(({ id, stage }) => id === "logs" && passed.push(stage));
    const logs = { id: "logs", verb: "get", resource: "pods/log" };
    requests.add({ ...logs, stage: "started" });
    for (let id = 0; id <= 400_000; id++)
      requests.add({ id, verb: "get", resource: "pods", stage: "complete" });
    requests.add({ ...logs, stage: "complete" });
    assert.deepEqual(passed, ["started"]);
  });

  it("keeps apart whom a user impersonates, which only the outcome shows", async () => {
    const asBob = event(6, 5, "get", STATE, { impersonatedUser: { username: "bob" } });
    const { clients } = await read(
      lines([{ ...received(asBob), impersonatedUser: undefined }, asBob, ...EVENTS]),
    );
    assert.deepEqual(
      clients.filter(({ user }) => user === USER).map(({ as, requests }) => [as, requests]),
      [
        [undefined, 4],
        ["bob", 1],
      ],
    );
  });

  it("counts a request that the log ends before answering", async () => {
    assert.equal((await read(LOG + lines([received(event(6, 10, "get", STATE))]))).requests, 6);
  });

  it("says that updates changed nothing only where their versions prove it", async () => {
    const update = (resourceVersion, id) => event(id, id, "update", { ...STATE, resourceVersion });
    const versions = ["7", "7", "7", "8", "9", "0", "0", undefined, undefined];
    assert.equal((await read(lines(versions.map(update)))).unchangedAtLeast, 2);
  });

  const refusals = [
    ["nothing", "", /audit\.log is empty/],
    ["another log", '{"level":"info","message":"hello"}\n', /holds no Kubernetes audit event/],
    ["gcloud's YAML", "---\ninsertId: a\nprotoPayload:\n  status: {}\n", /--format=json/],
    ["a zip archive", "PK\x03\x04....", /is a zip archive/],
    [
      "local dates",
      csv(AZURE_TABLE).replace(/2026-03-01T/g, "3/1/2026, "),
      /audit\.log:2: .* ISO 8601.* 4 more/,
    ],
  ];
  for (const [name, content, message] of refusals) {
    it(`names the cause when it is given ${name}`, () => assert.rejects(read(content), message));
  }
});

describe("rates --audit-log", () => {
  let directory;
  before(() => (directory = mkdtempSync(join(tmpdir(), "undrift-audit-"))));
  after(() => rmSync(directory, { recursive: true }));
  const saved = (name, content) => {
    writeFileSync(join(directory, name), content);
    return join(directory, name);
  };

  it("reads rotated files as one log, and picks a client", async () => {
    const files = [
      saved("old.gz", gzipSync(lines(EVENTS.slice(0, 2)))),
      saved("new", lines(EVENTS.slice(2))),
    ];
    const { code, stdout } = await undrift("rates", "--audit-log", ...files, "--client=scaler");
    assert.equal(code, 0);
    assert.match(stdout, /system:serviceaccount:ops:scaler +scaler +4 +0\.4 +0\.3 +1\n/);
    assert.match(stdout, /configmaps +ops\/state +3 +1 +update ×2, get ×1\n/);
    assert.doesNotMatch(stdout, /kubectl/);
  });

  it("prints no body, query or terminal escape from a log, whole or damaged", async () => {
    const one = event(
      1,
      0,
      "update",
      { ...STATE, name: "a\x1b[2Jb" },
      {
        requestURI: "/x?command=hush",
        userAgent: "\x9b31m\u202e",
        requestObject: { data: { password: "hush" } },
        responseStatus: { code: 422, message: "hush" },
      },
    );
    const path = saved("bodies", `${json(one)}\n${json(one).replace('"password":', "")}\n`);
    for (const format of ["text", "json"]) {
      const { stdout, stderr } = await undrift("rates", "--audit-log", path, `--format=${format}`);
      assert.match(stdout, /a\\u001b\[2Jb/);
      assert.match(stderr, /bodies:2: a record is not valid JSON/);
      assert.doesNotMatch((stdout + stderr).replaceAll("\n", ""), /hush|\p{Cc}|\u202e/u);
    }
  });

  it("reads standard input", () => {
    const args = ["--import=tsx", "agent/cli/main.ts", "rates", "--audit-log", "-", "--format=json"];
    const { stdout } = spawnSync(process.execPath, args, { input: gzipSync(LOG) });
    assert.equal(JSON.parse(stdout).requests, 5);
  });

  it("names a missing file and a wrong call", async () => {
    const missing = await undrift("rates", "--audit-log", join(directory, "absent"));
    assert.equal(missing.code, 1);
    assert.match(missing.stderr, /absent: there is no such file/);
    for (const args of [
      ["audit.log"],
      ["--audit-log=a", "--cluster"],
      ["--count=web"],
      ["--over=1s"],
      ["--audit-log="],
    ]) {
      assert.equal((await undrift("rates", ...args)).code, 2, args.join(" "));
    }
  });
});
