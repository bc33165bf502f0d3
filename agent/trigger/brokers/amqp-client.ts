import { EventEmitter, on } from "node:events";
import { type Channel, type ConsumeMessage, connect, credentials } from "amqplib";
import {
  type AmqpSubscription,
  type BrokerMessage,
  BrokerRefusal,
} from "../../../shared/features/trigger/interfaces/broker";
import type { JsonObject } from "../../../shared/util/interpreter/json";
import { messageOf } from "../../../shared/util/text";
import {
  CLOSE_TIMEOUT_MS,
  type ClientSession,
  CONNECT_TIMEOUT_MS,
  guardedLookup,
  whenAborted,
} from "./client";

/** The broker sends no more while this many messages are not acknowledged. */
const PREFETCH = 10;
const HEARTBEAT_SECONDS = 10;
const REFUSAL =
  /\b(ACCESS|NOT|RESOURCE|PRECONDITION|COMMAND)[-_](REFUSED|FOUND|ALLOWED|LOCKED|FAILED|INVALID)\b/;

export async function subscribe(
  subscription: AmqpSubscription,
  session: ClientSession,
): Promise<AsyncIterable<BrokerMessage>> {
  const { exchange, queue, routingKey } = subscription;
  const channel = await openChannel(subscription, session).catch(rethrow);
  try {
    await channel.assertExchange(exchange.name, exchange.type, exchange);
    const declared = await channel.assertQueue(queue.name, queue);
    await channel.bindQueue(declared.queue, exchange.name, routingKey);
    await channel.prefetch(PREFETCH);
    return consume(channel, declared.queue, subscription, session);
  } catch (error) {
    return rethrow(error);
  }
}

async function openChannel({ url, login, tls }: AmqpSubscription, session: ClientSession): Promise<Channel> {
  const address = new URL(url);
  if (!address.searchParams.has("heartbeat")) address.searchParams.set("heartbeat", `${HEARTBEAT_SECONDS}`);
  const socket = new AbortController();
  const options = {
    ...tls,
    lookup: await guardedLookup(url, session),
    signal: socket.signal,
    timeout: CONNECT_TIMEOUT_MS,
    noDelay: true,
    credentials: login && credentials.plain(login.username, login.password),
  };
  whenAborted(session.signal, () => setTimeout(() => socket.abort(), CLOSE_TIMEOUT_MS).unref());
  const fail = (error?: unknown): void =>
    session.fail(explained(error ?? new Error("the broker closed the connection")));

  const connection = await connect(address.href, options);
  connection.on("error", fail).on("close", fail);
  const channel = await connection.createChannel();
  channel.on("error", fail);
  whenAborted(session.signal, async () => {
    // Closing the channel first lets its last acknowledgements out. Either may be closed already.
    await channel.close().catch(() => {});
    await connection.close().catch(() => {});
  });
  return channel;
}

async function* consume(
  channel: Channel,
  queue: string,
  { consumer }: AmqpSubscription,
  { signal, fail }: ClientSession,
): AsyncGenerator<BrokerMessage> {
  const inbox = new EventEmitter();
  const messages = on(inbox, "message", { signal }) as AsyncIterable<[ConsumeMessage]>;
  const receive = (message: ConsumeMessage | null): void => {
    if (message) inbox.emit("message", message);
    else fail(new Error("the broker cancelled the consumer, as it does when the queue is deleted"));
  };
  await channel.consume(queue, receive, consumer).catch(rethrow);
  for await (const [message] of messages) {
    // Once the connection is gone, the broker gives these messages to the next one.
    signal.throwIfAborted();
    yield {
      fields: fieldsOf(message),
      body: message.content,
      acknowledge: async () => channel.ack(message),
      reject: async () => channel.reject(message, false),
    };
  }
}

/** As in Argo Events, a property that is not set has Go's zero value. */
function fieldsOf({ fields, properties }: ConsumeMessage): JsonObject {
  return {
    contentType: properties.contentType ?? "",
    contentEncoding: properties.contentEncoding ?? "",
    deliveryMode: properties.deliveryMode ?? 0,
    priority: properties.priority ?? 0,
    correlationId: properties.correlationId ?? "",
    replyTo: properties.replyTo ?? "",
    expiration: properties.expiration ?? "",
    messageId: properties.messageId ?? "",
    timestamp: goTime(properties.timestamp),
    type: properties.type ?? "",
    appId: properties.appId ?? "",
    exchange: fields.exchange,
    routingKey: fields.routingKey,
  };
}

function goTime(seconds: number | undefined): string {
  const time = new Date(Number(seconds) * 1000);
  const text = Number.isNaN(time.getTime()) ? "0001-01-01T00:00:00.000Z" : time.toISOString();
  return text.replace("T", " ").replace(".000Z", " +0000 UTC");
}

function explained(error: unknown): unknown {
  const message = messageOf(error);
  // amqplib leaves the broker's own words out of this one.
  if (message.startsWith("Expected ConnectionOpenOk"))
    return new BrokerRefusal("the URL's virtual host does not exist, or the user may not use it");
  if (!REFUSAL.test(message)) return error;
  return new BrokerRefusal(`the broker answered ${/with message "(.*)"$/s.exec(message)?.[1] ?? message}`);
}

function rethrow(error: unknown): never {
  throw explained(error);
}
