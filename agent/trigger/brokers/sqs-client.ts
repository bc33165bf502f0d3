import {
  ChangeMessageVisibilityBatchCommand,
  DeleteMessageCommand,
  GetQueueUrlCommand,
  type Message,
  ReceiveMessageCommand,
  SQSClient,
  SQSServiceException,
} from "@aws-sdk/client-sqs";
import {
  type BrokerMessage,
  BrokerRefusal,
  type SqsSubscription,
} from "../../../shared/features/trigger/interfaces/broker";
import type { Json } from "../../../shared/util/interpreter/json";
import {
  CLOSE_TIMEOUT_MS,
  type ClientSession,
  CONNECT_TIMEOUT_MS,
  guardedLookup,
  whenAborted,
} from "./client";

const BATCH_SIZE = 10;
/** How long SQS hides a message from other consumers. It is renewed while the message waits here. */
const VISIBILITY_SECONDS = 120;
const RENEW_EVERY_MS = 40_000;

export async function subscribe(
  subscription: SqsSubscription,
  session: ClientSession,
): Promise<AsyncIterable<BrokerMessage>> {
  const { endpoint, region, credentials, queue, owner, waitSeconds } = subscription;
  const agent = { lookup: await guardedLookup(endpoint, session), keepAlive: true };
  // What is not set here, the SDK takes from the agent's environment, or asks the instance metadata service for.
  const client = new SQSClient({
    endpoint: endpoint.href,
    region,
    credentials,
    defaultsMode: "standard",
    useQueueUrlAsEndpoint: false,
    useFipsEndpoint: false,
    useDualstackEndpoint: false,
    requestHandler: {
      httpAgent: agent,
      httpsAgent: agent,
      connectionTimeout: CONNECT_TIMEOUT_MS,
      requestTimeout: 1000 * waitSeconds + CONNECT_TIMEOUT_MS,
      throwOnRequestTimeout: true,
    },
  });
  whenAborted(session.signal, () => setTimeout(() => client.destroy(), CLOSE_TIMEOUT_MS).unref());
  const find = new GetQueueUrlCommand({ QueueName: queue, QueueOwnerAWSAccountId: owner });
  const { QueueUrl } = await client.send(find, { abortSignal: session.signal }).catch(rethrow);
  return consume(client, QueueUrl, subscription, session.signal);
}

async function* consume(
  client: SQSClient,
  QueueUrl: string | undefined,
  { waitSeconds, hasDeadLetterQueue }: SqsSubscription,
  abortSignal: AbortSignal,
): AsyncGenerator<BrokerMessage> {
  const unsettled = new Set<Message>();
  // If this fails, the messages come back when their time is up, and none is lost.
  const hideFor = (VisibilityTimeout: number): void => {
    const Entries = Array.from(unsettled, ({ ReceiptHandle }, index) => ({
      Id: String(index),
      ReceiptHandle,
      VisibilityTimeout,
    }));
    if (Entries.length > 0)
      client.send(new ChangeMessageVisibilityBatchCommand({ QueueUrl, Entries })).catch(() => {});
  };
  const remove = async (message: Message): Promise<void> => {
    const { ReceiptHandle } = message;
    await client.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle })).catch(rethrow);
    unsettled.delete(message);
  };
  const renewal = setInterval(() => hideFor(VISIBILITY_SECONDS), RENEW_EVERY_MS).unref();
  try {
    for (;;) {
      const receive = new ReceiveMessageCommand({
        QueueUrl,
        MaxNumberOfMessages: BATCH_SIZE,
        MessageAttributeNames: ["All"],
        VisibilityTimeout: VISIBILITY_SECONDS,
        WaitTimeSeconds: waitSeconds,
      });
      const { Messages = [] } = await client.send(receive, { abortSignal }).catch(rethrow);
      for (const message of Messages) unsettled.add(message);
      for (const message of Messages) {
        yield {
          fields: { messageId: message.MessageId ?? "", messageAttributes: attributesOf(message) },
          body: Buffer.from(message.Body ?? ""),
          acknowledge: () => remove(message),
          reject: async () => (hasDeadLetterQueue ? void unsettled.delete(message) : remove(message)),
        };
      }
    }
  } finally {
    clearInterval(renewal);
    hideFor(0);
  }
}

/** In the shape that Argo Events gives, which is that of the AWS SDK for Go. */
function attributesOf({ MessageAttributes = {} }: Message): Json {
  const attributes = Object.entries(MessageAttributes).map(([name, value]): [string, Json] => [
    name,
    {
      BinaryListValues: null,
      BinaryValue: value.BinaryValue ? Buffer.from(value.BinaryValue).toString("base64") : null,
      DataType: value.DataType ?? null,
      StringListValues: null,
      StringValue: value.StringValue ?? null,
    },
  ]);
  return attributes.length > 0 ? Object.fromEntries(attributes) : null;
}

/** Only the name of an answer is passed on, because its text can quote the request, with the session token. */
function rethrow(error: unknown): never {
  const status = (error as Partial<SQSServiceException>).$metadata?.httpStatusCode;
  if (status === undefined) throw error;
  const name = error instanceof SQSServiceException ? ` ${error.name}` : "";
  const message = `SQS answered ${status}${name}`;
  throw status >= 500 || /Throttl/.test(name) ? new Error(message) : new BrokerRefusal(message);
}
