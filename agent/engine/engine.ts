import { setMaxListeners } from "node:events";
import { Registry } from "prom-client";
import type { ApiClient } from "../../shared/kube/api/api-client";
import { Discovery } from "../../shared/kube/api/discovery";
import { groupOf } from "../../shared/kube/objects";
import { Emitter } from "../../shared/util/emitter";
import type { Log } from "../../shared/util/log";
import { sleep } from "../../shared/util/sleep";
import { Controller, type ControllerSpec } from "./controller";
import { Findings } from "./findings/findings";
import { Journal } from "./findings/journal";
import { Ledger } from "./ledger/ledger";
import { Resyncs } from "./resync";
import type { Meta } from "./watch/meta";
import { Watches } from "./watch/watches";
import { ControlAnnotations } from "./write/control";
import { EventRecorder } from "./write/event-recorder";
import { LeaderElector } from "./write/leader-election";
import { type WriteGuard, Writer } from "./write/writer";

export interface EngineSettings {
  ownNamespace: string;
  podName: string | undefined;
  /** The namespaces to watch. Undefined for the whole cluster. */
  scope: readonly string[] | undefined;
  dryRun: boolean;
  /** Those of the probes and the status stream. */
  ports: readonly number[];
  /** Write only while holding the Lease, as `podName`. */
  electLeader?: boolean;
}

export const CUSTOM_RESOURCE_DEFINITION = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
} as const;

const START_POLL_MS = 50;
/** A cluster that is never still, or a kind that never lists, must not keep the agent from answering. */
const MAX_FIRST_PASS_MS = 30_000;

/** A standby's queues do not run, so they keep the key of every object that came and went. It then starts afresh. */
const MAX_STANDBY_DELETIONS = 20_000;

/** What features are built from. It knows none of them. */
export class Engine {
  readonly settings: EngineSettings;
  readonly log: Log;
  /** For live reads. Writes go through `writer`. */
  readonly client: Pick<ApiClient, "get" | "getPath" | "list" | "listAll">;
  /** The API server. */
  readonly server: URL;
  readonly discovery: Discovery;
  readonly watches: Watches;
  readonly control: ControlAnnotations;
  /** Undefined for an agent that runs alone. */
  readonly leaderElector: LeaderElector | undefined;
  readonly writer: Writer;
  readonly events: EventRecorder;
  readonly ledger: Ledger;
  readonly findings: Findings;
  readonly journal: Journal;
  readonly resyncs: Resyncs;
  readonly metrics = new Registry();
  readonly controllers: Controller[] = [];
  /** A CRD of this API group was added, changed or removed. Discovery may lag by a second or two. */
  readonly kindsChanged = new Emitter<[group: string]>();
  /** Whether the first lists are in and every object has been looked at once. */
  loaded = false;
  readonly #stopping = new AbortController();
  #standbyDeletions = 0;

  constructor(client: ApiClient, settings: EngineSettings, log: Log) {
    const { ownNamespace, podName, scope, dryRun, electLeader } = settings;
    setMaxListeners(0, this.stopping);
    const discovery = new Discovery(client);
    const findings = new Findings(log);
    const watches = new Watches({ client, discovery, ownNamespace }, scope);
    const control = new ControlAnnotations(watches, ownNamespace);
    const leadership =
      electLeader && podName
        ? new LeaderElector({ client, findings, log, namespace: ownNamespace, podName })
        : undefined;
    const writer = new Writer({
      client,
      discovery,
      watches,
      control,
      leaderElector: leadership,
      log,
      dryRun,
      stopping: this.stopping,
    });

    this.settings = settings;
    this.log = log;
    this.client = client;
    this.server = client.credentials.server;
    this.discovery = discovery;
    this.findings = findings;
    this.watches = watches;
    this.control = control;
    this.leaderElector = leadership;
    this.writer = writer;
    this.journal = new Journal(log);
    this.events = new EventRecorder(writer, log);
    this.ledger = new Ledger({ client, discovery, writer, findings, ownNamespace, dryRun });
    watches.objectChanged.listen((before, after) => before && !after && this.#onDeletion(before));
    this.resyncs = new Resyncs({
      watches,
      findings,
      writer,
      control,
      log,
      drain: async (object) => {
        await Promise.all(this.controllers.map((controller) => controller.drain(object)));
      },
    });
  }

  /** Aborted when the agent begins to shut down. Features stop their timers and servers with it. */
  get stopping(): AbortSignal {
    return this.#stopping.signal;
  }

  /** Whether each watcher has had an answer to its first list. */
  get listed(): boolean {
    return this.watches.own().every(({ health }) => health.state !== "listing");
  }

  /** Besides what the feature enqueues, every key runs again when a pause or the ledger changes. */
  controller(spec: ControllerSpec): Controller {
    const controller = new Controller(spec, this.findings, this.log);
    this.control.pauseChanged.listen(() => controller.enqueueAll());
    this.ledger.replaced.listen(() => controller.enqueueAll());
    this.controllers.push(controller);
    return controller;
  }

  /** No controller starts until the guard has settled, and every key runs again when it changes. */
  addWriteGuard(guard: WriteGuard): void {
    this.writer.guards.push(guard);
    guard.changed.listen(() => {
      for (const controller of this.controllers) controller.enqueueAll();
    });
  }

  /** Resolves once `loaded`. */
  async start(): Promise<void> {
    this.control.watch();
    this.#followKinds();
    this.watches.start();
    // A standby keeps its caches warm, but the ledger is read only once no other agent can change it.
    this.leaderElector?.start();
    await this.#until(() => (this.leaderElector?.role ?? "leader") === "leader");
    if (this.stopping.aborted) return;
    await Promise.all([this.ledger.open(), this.control.loaded]);
    await this.#until(() => this.writer.guards.every(({ hasSynced: settled }) => settled));
    for (const controller of this.controllers) controller.start();

    await this.#until(() => this.listed);
    const giveUpAt = performance.now() + MAX_FIRST_PASS_MS;
    await this.#until(
      () => this.controllers.every(({ depth }) => depth === 0) || performance.now() > giveUpAt,
    );
    this.loaded = true;
    this.resyncs.start();
  }

  /** Starts nothing new, lets writes in flight finish, and stores the ledger. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    for (const part of [this.watches, this.resyncs, ...this.controllers]) part.stop();
    await this.writer.drain();
    // The reconciles that made those writes now note them in the ledger.
    await new Promise(setImmediate);
    await this.ledger.close();
    await this.leaderElector?.release();
  }

  #onDeletion(object: Meta): void {
    this.ledger.noticeDeletion(object);
    if (this.leaderElector?.role === "standby" && ++this.#standbyDeletions === MAX_STANDBY_DELETIONS)
      this.leaderElector.withdraw();
  }

  async #until(condition: () => boolean): Promise<void> {
    while (!condition() && !this.stopping.aborted) await sleep(START_POLL_MS, this.stopping);
  }

  #followKinds(): void {
    const definitions = this.watches.cache({
      type: CUSTOM_RESOURCE_DEFINITION,
      scope: "cluster",
      metadataOnly: true,
      // A CRD is named PLURAL.GROUP.
      project: (_, { name }) => name.slice(name.indexOf(".") + 1),
    });
    definitions.changed.listen(({ before, after, origin }) => {
      if (origin === "first-list") return;
      const group = after ?? before ?? "";
      this.discovery.forget(group);
      for (const watcher of this.watches.all()) {
        if (groupOf(watcher.target.type.apiVersion) === group) watcher.rediscover();
      }
      this.kindsChanged.emit(group);
    });
  }
}
