import type { Cluster } from "../../shared/client/cluster/cluster";
import { describeFailure } from "../../shared/client/cluster/failures";
import { ConnectionError, hasStatus } from "../../shared/kube/errors";
import type { ServerMeter } from "../../shared/rates/server/meter";
import { type AccountUse, accountOf, type Measurement } from "./lens";
import type { Point } from "./live-page";

/** The second reading comes early, since there is nothing to show before it. */
const TIMING = { secondReadingMs: 5000, readEveryMs: 15_000, listEveryMs: 30_000 };
const KEPT_MS = 3_600_000;

/** What is on the screen. */
export interface Audience {
  view: boolean;
  workloads: readonly AccountUse[];
}

/** Reads one cluster's counters for as long as their rates are on the screen, and no longer. */
export class Sampler {
  readonly cluster: Cluster;
  measurement: Measurement = { counted: [] };
  points: Point[] = [];
  readonly #audience: () => Audience;
  readonly #onChange: () => void;
  readonly #timing: typeof TIMING;
  #meter: ServerMeter | undefined;
  #timer: NodeJS.Timeout | undefined;
  #listAt = 0;
  #readAt = 0;
  #state: "idle" | "working" | "refused" | "closed" = "idle";

  constructor(cluster: Cluster, audience: () => Audience, onChange: () => void, timing = TIMING) {
    this.cluster = cluster;
    this.#audience = audience;
    this.#onChange = onChange;
    this.#timing = timing;
  }

  /** Call this when the audience may have changed. It sends nothing that is not due. */
  wake(): void {
    if (this.#state !== "idle") return;
    this.#state = "working";
    clearTimeout(this.#timer);
    void this.#work().then(
      () => this.#rest("idle"),
      (error: unknown) => {
        this.#stopMeasuring(describeFailure(error, this.cluster.context));
        // Trying a failed login again could open a browser tab each time, and a refusal would only repeat.
        const passes = error instanceof ConnectionError || hasStatus(error, 429, 500, 502, 503, 504);
        this.#rest(passes ? "idle" : "refused");
      },
    );
  }

  /** For when a person asks. */
  retry(): void {
    if (this.#state === "refused") this.#state = "idle";
    this.#listAt = 0;
    this.wake();
  }

  close(): void {
    this.#state = "closed";
    clearTimeout(this.#timer);
    this.#meter?.close();
  }

  async #work(): Promise<void> {
    const { view, workloads } = this.#audience();
    if (workloads.length > 0 && performance.now() >= this.#listAt) {
      this.#listAt = performance.now() + this.#timing.listEveryMs;
      const { countedAccounts } = await import("../../shared/rates/server/flow-control");
      this.#publish({ ...this.measurement, counted: await countedAccounts(this.cluster) });
    }
    if (performance.now() < this.#readAt) return;
    if (view || workloads.some((use) => accountOf(use, this.measurement.counted))) await this.#read();
    else if (this.#meter) this.#stopMeasuring();
  }

  async #read(): Promise<void> {
    const { ServerMeter } = await import("../../shared/rates/server/meter");
    if (this.#state === "closed") return;
    this.#meter ??= new ServerMeter(this.cluster);
    this.#readAt = performance.now() + this.#timing.readEveryMs;
    const rates = await this.#meter.read();
    if (!rates) this.#readAt = performance.now() + this.#timing.secondReadingMs;
    this.#plot(
      rates && {
        perSecond: rates.perSecond,
        writesPerSecond: rates.writesPerSecond,
        accounts: rates.accounts,
      },
    );
    this.#publish({ counted: rates?.accounts ?? this.measurement.counted, rates });
  }

  /** An old rate must not stay on show as if it were live. */
  #stopMeasuring(problem?: string): void {
    this.#meter?.close();
    this.#meter = undefined;
    this.#publish({ counted: this.measurement.counted, problem });
  }

  #plot(rates: Point["rates"]): void {
    const atMs = Date.now();
    this.points = [...this.points.filter((point) => atMs - point.atMs < KEPT_MS), { atMs, rates }];
  }

  #publish(measurement: Measurement): void {
    this.measurement = measurement;
    if (this.#state !== "closed") this.#onChange();
  }

  #rest(state: "idle" | "refused"): void {
    if (this.#state === "closed") return;
    this.#state = state;
    const { view, workloads } = this.#audience();
    if (!view && workloads.length === 0 && !this.#meter) return;
    const untilReading = this.#readAt - performance.now();
    this.#timer = setTimeout(
      () => this.wake(),
      untilReading > 0 ? untilReading : this.#timing.secondReadingMs,
    );
  }
}
