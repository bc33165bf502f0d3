import type {
  ListenerStatus,
  SourceContext,
  SourceEvents,
  SourceListener,
} from "../../interfaces/source-type";
import { WebhookListener } from "../webhook/listener";
import type { ForgeSpec } from "./forge";
import { HookRegistrar } from "./hook-registrar";

/** Serves a forge's events on one port, and registers their hooks. */
export class ForgeListener implements SourceListener {
  readonly #webhooks: WebhookListener;
  readonly #registrars: HookRegistrar[];

  constructor(context: SourceContext, events: SourceEvents<ForgeSpec>) {
    this.#webhooks = new WebhookListener(context, events);
    this.#registrars = events.flatMap(({ name, hooks }) =>
      hooks ? new HookRegistrar(name, hooks, context) : [],
    );
  }

  async sync(): Promise<ListenerStatus> {
    const status = await this.#webhooks.sync();
    // A forge may call a new hook at once, so the port is opened first.
    if (!status.problem) for (const registrar of this.#registrars) registrar.start();
    const [warning, ...others] = [status.warning, ...this.#registrars.map(({ problem }) => problem)].filter(
      (condition) => condition !== undefined,
    );
    const details = [
      ...others.map(({ message }) => message),
      ...(status.details ?? []),
      ...this.#registrars.flatMap((registrar) => registrar.details),
    ];
    return { ...status, warning, details };
  }

  stop(): void {
    this.#webhooks.stop();
    for (const registrar of this.#registrars) registrar.stop();
  }

  async finish(): Promise<void> {
    await Promise.all(this.#registrars.map((registrar) => registrar.finish()));
  }
}
