import assert from "node:assert/strict";
import { SQS } from "@aws-sdk/client-sqs";
import { subscribe } from "../../agent/trigger/brokers/sqs-client";
import { startTriggerAgent } from "../cluster/trigger/helpers";
import { eventually, freePort, LOOPBACK, until, useLab } from "../lab";
import {
  brokerTenant,
  eventOf,
  key,
  RECONNECTS,
  sessionOnLoopback,
  UNKNOWN_HOST,
  WHOLE_PAYLOAD,
} from "./helpers";
import { SETUP_TIMEOUT_MS, startMoto } from "./servers";

describe("an sqs source, on moto", () => {
  const lab = useLab();
  const region = "eu-west-1";
  let moto;
  let sqs;
  let agent;
  let tenant;
  let QueueUrl;

  before(async function () {
    this.timeout(SETUP_TIMEOUT_MS);
    moto = await startMoto(lab);
    const credentials = { accessKeyId: "tests", secretAccessKey: "tests" };
    sqs = new SQS({ endpoint: `http://${moto.host}`, region, credentials, defaultsMode: "standard" });
    lab.defer(() => sqs.destroy());
    agent = await startTriggerAgent(lab, { flags: [`--trigger-broker-allow=${moto.host}`] });
  });

  beforeEach(async () => {
    tenant = await brokerTenant(lab, agent, "sqs", { id: "tenant", secret: "wrong-secret" });
    await createQueue();
  });

  const createQueue = async () => {
    ({ QueueUrl } = await sqs.createQueue({ QueueName: tenant.namespace }));
  };
  const spec = (more = {}) => ({
    endpoint: `http://${moto.host}`,
    region,
    queue: tenant.namespace,
    accessKey: key("id"),
    secretKey: key("secret"),
    waitTimeSeconds: 1,
    jsonBody: true,
    ...more,
  });
  const send = (body, more = {}) =>
    sqs.sendMessage({
      QueueUrl,
      MessageBody: typeof body === "string" ? body : JSON.stringify(body),
      ...more,
    });
  const holds = (visible, hidden) =>
    eventually(async () => {
      const { Attributes } = await sqs.getQueueAttributes({ QueueUrl, AttributeNames: ["All"] });
      const counts = [
        Attributes.ApproximateNumberOfMessages,
        Attributes.ApproximateNumberOfMessagesNotVisible,
      ];
      assert.deepEqual(counts.map(Number), [visible, hidden]);
    });

  it("gives Argo's payload, and then deletes the message", async () => {
    await tenant.consume(spec());
    const MessageAttributes = { kind: { DataType: "String", StringValue: "order" } };
    const { MessageId } = await send({ n: 1 }, { MessageAttributes });
    await holds(1, 0);
    await tenant.record(WHOLE_PAYLOAD);
    const { payload } = await until(async () => (await tenant.records())[0]);
    const nulls = { BinaryListValues: null, BinaryValue: null, StringListValues: null };
    assert.deepEqual(JSON.parse(payload), {
      messageId: MessageId,
      messageAttributes: { kind: { ...nulls, ...MessageAttributes.kind } },
      body: { n: 1 },
    });
    await holds(0, 0);
  });

  for (const dlq of [false, true]) {
    it(`${dlq ? "leaves" : "deletes"} a message that is not JSON, with dlq: ${dlq}`, async () => {
      const source = await tenant.consume(spec({ dlq }));
      await tenant.record();
      await send("text");
      await agent.finding(source, { reason: "MessageRejected", message: /not JSON/ });
      await send({ n: 1 });
      await tenant.saw(1);
      await holds(0, dlq ? 1 : 0);
    });
  }

  it("deletes only what the Sensor has saved, and hands the rest back when it stops", async () => {
    const source = await tenant.consume(spec());
    const sensor = await tenant.record(undefined, { atLeastOnce: true });
    await lab.kube.annotate(sensor, { "undrift.dev/paused": "true" });
    await agent.finding(sensor, { reason: "Paused" });
    // A Sensor saves 2 MiB, which is eight of these.
    for (let n = 0; n < 9; n++) await send({ n, filler: "x".repeat(250_000) });
    await agent.finding(source, { reason: "ConsumerWaiting" });
    await holds(0, 1);
    await lab.kube.delete(source);
    await holds(1, 0);
  });

  it("names a missing queue, and a host that is not listed", async () => {
    await tenant.consume(spec({ queue: "missing" }), {
      reason: "BrokerRefused",
      message: /QueueDoesNotExist/,
    });
    await tenant.consume(spec({ endpoint: `http://${LOOPBACK}:${await freePort()}` }), {
      reason: "HostNotAllowed",
    });
  });

  it("connects to the address that was approved for a name", async () => {
    const { queue } = eventOf("sqs", spec({ endpoint: `http://${UNKNOWN_HOST}:${moto.port}` }));
    const credentials = { accessKeyId: "tests", secretAccessKey: "tests" };
    await send("text");
    const messages = await subscribe({ ...queue, credentials }, sessionOnLoopback(lab));
    const reader = messages[Symbol.asyncIterator]();
    assert.equal(String((await reader.next()).value.body), "text");
    await reader.return();
  });

  it("reports a service that is down, and goes on when it is back", async function () {
    this.timeout(SETUP_TIMEOUT_MS);
    const source = await tenant.consume(spec());
    await tenant.record();
    await moto.kill();
    await agent.finding(source, { reason: "BrokerUnreachable" });
    await moto.start();
    await createQueue();
    await send({ n: 1 });
    await agent.finding(source, { state: "in-sync" }, RECONNECTS);
    await tenant.saw(1);
  });

  it("names wrong credentials, and recovers when the Secret is corrected", async () => {
    const post = (path, body, headers = {}) =>
      fetch(`http://${moto.host}${path}`, { method: "POST", body, headers });
    const iam = async (Action, more = {}) => {
      const form = new URLSearchParams({ Action, Version: "2010-05-08", UserName: "tenant", ...more });
      const authorization = "AWS4-HMAC-SHA256 Credential=tests/20260718/us-east-1/iam/aws4_request";
      return (await post("/", form, { authorization })).text();
    };
    const policy = {
      Version: "2012-10-17",
      Statement: [{ Effect: "Allow", Action: "sqs:*", Resource: "*" }],
    };
    await iam("CreateUser");
    await iam("PutUserPolicy", { PolicyName: "sqs", PolicyDocument: JSON.stringify(policy) });
    const created = await iam("CreateAccessKey");
    const [id, secret] = ["AccessKeyId", "SecretAccessKey"].map((tag) => created.match(`<${tag}>(.*?)<`)[1]);
    await send({ n: 1 });
    // moto checks signatures after this many more requests.
    await post("/moto-api/reset-auth", "0");
    lab.defer(() => post("/moto-api/reset-auth", "inf"));

    await tenant.setKeys({ id });
    const source = await tenant.consume(spec(), { reason: "BrokerRefused", message: /SQS answered 40[03]/ });
    await tenant.setKeys({ id, secret });
    await agent.finding(source, { state: "in-sync" }, RECONNECTS);
    await tenant.record();
    await tenant.saw(1);
  });
});
