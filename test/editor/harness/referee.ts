import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { WebSocketServer } from "ws";
import { messageOf } from "../../../shared/util/text";
import { LOOPBACK } from "../../lab/ports";
import { decode, encode } from "./channel";

/** Longer than any test may take. A host that is silent for so long never started, or is in a loop. */
const SILENCE_LIMIT_MS = 5 * 60_000;
const CHATTER = /additional builtin extensions|punycode|--trace-deprecation/;

/** Hears the extension host's results, and serves its calls. A run passes only if the host says it finished. */
export class Referee {
  passed = 0;
  readonly failures: { title: string; stack: string }[] = [];
  /** Resolves when the run is over, for whatever reason. */
  readonly over: Promise<void>;
  readonly #path = `/${randomUUID()}`;
  readonly #server = new WebSocketServer({ host: LOOPBACK, port: 0, path: this.#path });
  readonly #listening = once(this.#server, "listening");
  readonly #silence = setTimeout(() => this.abort("The extension host is silent."), SILENCE_LIMIT_MS);
  readonly #callable;
  #startupLog: string[] | undefined = [];
  #end: (() => void) | undefined;

  constructor(callable) {
    this.#callable = { ...callable, finish: () => this.#finish() };
    this.over = new Promise((resolve) => {
      this.#end = resolve;
    });
    this.#server.on("connection", (socket) => {
      this.#startupLog = undefined;
      socket.on("message", (data) => void this.#take(decode(data), socket));
      socket.on("error", () => socket.terminate());
      socket.on("close", () => this.abort("The extension host was lost before the tests were done."));
    });
  }

  async url() {
    await this.#listening;
    return `ws://${LOOPBACK}:${this.#server.address().port}${this.#path}`;
  }

  /** Prints a line of the editor's. What it says while starting is shown only if the suite never does. */
  log(line: string) {
    if (this.#startupLog) this.#startupLog.push(line);
    else if (this.#end && !CHATTER.test(line)) console.log(line);
  }

  abort(why: string) {
    const stack = [why, ...(this.#startupLog?.slice(-20) ?? [])].join("\n");
    if (this.#end) this.failures.push({ title: "The editor's suite", stack });
    this.#close();
  }

  #finish() {
    if (this.passed + this.failures.length === 0) this.abort("No test ran.");
    this.#close();
  }

  #close() {
    clearTimeout(this.#silence);
    this.#server.close();
    this.#end?.();
    this.#end = undefined;
  }

  async #take(message, socket) {
    if (!this.#end) return;
    if (message.type === "call")
      return socket.send(encode({ id: message.id, ...(await this.#call(message)) }));
    this.#silence.refresh();
    if (message.type === "pass") {
      this.passed++;
      console.log(`  ✔ ${message.title} (${message.ms}ms)`);
    } else {
      this.failures.push(message);
      console.log(`  ✖ ${message.title}\n${message.stack.slice(0, 1500)}`);
    }
  }

  async #call({ path, args }) {
    try {
      const owner = path.slice(0, -1).reduce((object, name) => object[name], this.#callable);
      if (!(path.at(-1) in owner)) throw new Error(`The lab has no ${path.join(".")}.`);
      const member = owner[path.at(-1)];
      return { value: await (typeof member === "function" ? member.apply(owner, args) : member) };
    } catch (error) {
      return { error: messageOf(error) };
    }
  }
}
