import type { Cluster } from "../../shared/client/cluster/cluster";
import { describeFailure } from "../../shared/client/cluster/failures";
import { ConnectionError, hasStatus } from "../../shared/kube/errors";
import type { ServerMeter } from "../../shared/rates/server/meter";
import { type AccountUse, accountOf, type Measurement } from "./lens";
import type { RatePoint } from "./live-page";

/** The second scrape comes early, since there is nothing to show before it. */
const TIMING = { secondScrapeMs: 5000, scrapeIntervalMs: 15_000, listIntervalMs: 30_000 };
const HISTORY_MS = 3_600_000;

/** What is on the screen that shows a rate: the rates view, and the manifests of workloads. */
export interface VisibleRates {
  view: boolean;
  workloads: readonly AccountUse[];
}

/** Reads one cluster's counters for as long as their rates are on the screen, and no longer. */
export class RateSampler {
  readonly cluster: Cluster;
  measurement: Measurement = { counted: [] };
  points: RatePoint[] = [];
  readonly #visibleRates: () => VisibleRates;
  readonly #onChange: () => void;
  readonly #timing: typeof TIMING;
  #meter: ServerMeter | undefined;
  #timer: NodeJS.Timeout | undefined;
  #nextListAt = 0;
  #nextScrapeAt = 0;
  #state: "idle" | "sampling" | "refused" | "closed" = "idle";

  constructor(cluster: Cluster, visibleRates: () => VisibleRates, onChange: () => void, timing = TIMING) {
    this.cluster = cluster;
    this.#visibleRates = visibleRates;
    this.#onChange = onChange;
    this.#timing = timing;
  }

  /** Call this when what is on the screen may have changed. It sends nothing that is not due. */
  refresh(): void {
    if (this.#state !== "idle") return;
    this.#state = "sampling";
    clearTimeout(this.#timer);
    void this.#sample().then(
      () => this.#scheduleNext("idle"),
      (error: unknown) => {
        this.#stopMeasuring(describeFailure(error, this.cluster.context));
        // Trying a failed login again could open a browser tab each time, and a refusal would only repeat.
        const isTransient = error instanceof ConnectionError || hasStatus(error, 429, 500, 502, 503, 504);
        this.#scheduleNext(isTransient ? "idle" : "refused");
      },
    );
  }

  /** Tries again even after a refusal. Call it only when the user asks for the rates. */
  retry(): void {
    if (this.#state === "refused") this.#state = "idle";
    this.#nextListAt = 0;
    this.refresh();
  }

  close(): void {
    this.#state = "closed";
    clearTimeout(this.#timer);
    this.#meter?.close();
  }

  async #sample(): Promise<void> {
    const { view, workloads } = this.#visibleRates();
    if (workloads.length > 0 && performance.now() >= this.#nextListAt) {
      this.#nextListAt = performance.now() + this.#timing.listIntervalMs;
      const { countedAccounts } = await import("../../shared/rates/server/flow-control");
      this.#publish({ ...this.measurement, counted: await countedAccounts(this.cluster) });
    }
    if (performance.now() < this.#nextScrapeAt) return;
    if (view || workloads.some((use) => accountOf(use, this.measurement.counted))) await this.#scrape();
    else if (this.#meter) this.#stopMeasuring();
  }

  async #scrape(): Promise<void> {
    const { ServerMeter } = await import("../../shared/rates/server/meter");
    if (this.#state === "closed") return;
    this.#meter ??= new ServerMeter(this.cluster);
    this.#nextScrapeAt = performance.now() + this.#timing.scrapeIntervalMs;
    const rates = await this.#meter.read();
    if (!rates) this.#nextScrapeAt = performance.now() + this.#timing.secondScrapeMs;
    this.#plot(
      rates && {
        perSecond: rates.perSecond,
        writesPerSecond: rates.writesPerSecond,
        accounts: rates.accounts,
      },
    );
    this.#publish({ counted: rates?.accounts ?? this.measurement.counted, rates });
  }

  /** Clears the rates too, so that an old rate is not shown as if it were live. */
  #stopMeasuring(problem?: string): void {
    this.#meter?.close();
    this.#meter = undefined;
    this.#publish({ counted: this.measurement.counted, problem });
  }

  #plot(rates: RatePoint["rates"]): void {
    const atMs = Date.now();
    this.points = [...this.points.filter((point) => atMs - point.atMs < HISTORY_MS), { atMs, rates }];
  }

  #publish(measurement: Measurement): void {
    this.measurement = measurement;
    if (this.#state !== "closed") this.#onChange();
  }

  #scheduleNext(state: "idle" | "refused"): void {
    if (this.#state === "closed") return;
    this.#state = state;
    const { view, workloads } = this.#visibleRates();
    if (!view && workloads.length === 0 && !this.#meter) return;
    const untilScrape = this.#nextScrapeAt - performance.now();
    this.#timer = setTimeout(
      () => this.refresh(),
      untilScrape > 0 ? untilScrape : this.#timing.secondScrapeMs,
    );
  }
}
