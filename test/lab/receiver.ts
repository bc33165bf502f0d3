import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { LOOPBACK, listen } from "./ports";
import { until } from "./wait";

/** Stands where Slack would, for `--notify-url`. */
export class Receiver {
  /** The bodies that it has accepted. */
  readonly messages = [];
  /** What it answers. */
  status = 200;
  url: string;

  static async start(lab, onMessage = (_body) => {}) {
    const receiver = new Receiver();
    const server = createServer(async (request, reply) => {
      const body = await json(request).catch(() => undefined);
      if (body && receiver.status === 200) {
        receiver.messages.push(body);
        onMessage(body);
      }
      reply.writeHead(receiver.status).end();
    });
    receiver.url = `http://${LOOPBACK}:${await listen(server)}/services/secret-token`;
    lab.defer(() => void server.close());
    return receiver;
  }

  /** Waits for the message with this number, counting from 1. */
  message(number: number) {
    return until(() => this.messages[number - 1], { timeout: 90_000 });
  }
}
