import { ApiClient } from "../shared/kube/api/api-client";
import { Credentials } from "../shared/kube/login/credentials";
import type { Rates } from "../shared/protocol/rates";
import { batched, createLog } from "../shared/util/log";
import { VERSION } from "../shared/util/version";
import { checkReachable } from "./check-reachable";
import { Engine } from "./engine/engine";
import { HistoryRecorder } from "./history/recorder";
import { isUnread, limitToUserRights, unreadKinds } from "./local/user-rights";
import { findMissedChanges } from "./migrate/missed-changes";
import { standBy } from "./migrate/stand-by";
import { Notifier } from "./notify/notifier";
import { ProblemEvents } from "./observe/events/problem-events";
import { HourHistory } from "./observe/history";
import { registerMetrics } from "./observe/metrics";
import { observeOtherClients } from "./observe/other-clients";
import { RequestMeter } from "./observe/request-meter";
import { reportWatcherHealth } from "./observe/watcher-health";
import { describeSettings, type Options } from "./options";
import { listen } from "./serve/listen";
import { createProbeServer } from "./serve/probes";
import { StatusServer } from "./serve/status-server";

export interface RunningAgent {
  /**
   * Resolves if another replica takes the Lease, or etcd was restored. What this agent remembers is then
   * wrong, so stop it and start another.
   */
  outdated: Promise<void>;
  statusPort: number;
  resyncs: Engine["resyncs"];
  stop(): Promise<void>;
}

/** What an agent on a user's machine needs, since it has no pod and no ServiceAccount. */
export interface LocalHost {
  credentials: Credentials;
  /** The bearer token that a client needs to read the stream. */
  key: string;
}

/** Puts the agent together and starts it. Only the first start of a process fails if the cluster is out of reach. */
export async function startAgent(
  options: Options,
  isFirst: boolean,
  local?: LocalHost,
): Promise<RunningAgent> {
  const { flags, settings, features } = options;
  const output = batched((text) => process.stdout.write(text));
  process.on("exit", output.flush);
  const log = createLog(flags["log-level"], flags["log-format"], output.write);
  const history = new HourHistory();
  const meter = new RequestMeter(history);
  const credentials =
    local?.credentials ??
    new Credentials({
      context: flags.context,
      skipTlsVerify: flags["insecure-skip-tls-verify"],
    });
  const client = new ApiClient(credentials, `undrift/${VERSION}`, (record) => meter.record(record));
  const engine = new Engine(client, settings, log);

  reportWatcherHealth(engine);
  registerMetrics(engine);
  engine.metrics.registerMetric(meter.counter);
  const observed = observeOtherClients(engine, flags["observe-kinds"], history);
  const status = serveStatus(engine, options, local, () => ({
    ...meter.rates(),
    observedWrites: observed.rates(),
    history: history.report(),
  }));

  for (const feature of features) feature.setUp(engine, flags);
  if (flags["stand-by"]) standBy(engine, flags.features);
  if (settings.dryRun && flags.features.includes("reload")) findMissedChanges(engine);
  if (local) limitToUserRights(engine, features);
  const problemEvents =
    flags["problem-events"] && !settings.dryRun
      ? new ProblemEvents(engine, flags["lasting-drift"], features)
      : undefined;
  const notifier = options.notify && !settings.dryRun ? new Notifier(engine, options.notify) : undefined;
  const probes = createProbeServer(engine);
  if (isFirst) await checkReachable(client, (message) => log.warn(message));
  if (flags["insecure-skip-tls-verify"]) log.warn("the API server's certificate is not checked");
  const addresses = {
    // A local agent serves no metrics, because they name namespaces and kinds and need no key.
    listen: local ? undefined : await listen(probes, flags.listen, "listen"),
    statusListen: await listen(status.http, flags["status-listen"], "status-listen"),
  };
  const { server } = credentials;
  log.info("started", {
    version: VERSION,
    server: server.origin,
    features: flags.features.join(),
    dryRun: settings.dryRun,
    ...addresses,
  });
  void engine.start().then(() => {
    if (engine.stopping.aborted) return;
    log.info("loaded", { findings: engine.findings.all().length });
    status.flushSoon();
    void problemEvents?.start();
    void notifier?.run();
  });

  const { leaderElector } = engine;
  return {
    outdated: new Promise((resolve) => {
      leaderElector?.changed.listen(() => leaderElector.role === "deposed" && resolve());
      engine.watches.rewound.listen(resolve);
    }),
    statusPort: Number(addresses.statusListen.split(":").at(-1)),
    resyncs: engine.resyncs,
    async stop() {
      await engine.stop();
      status.close();
      probes.close();
      probes.closeAllConnections();
      client.close();
      log.info("stopped");
      output.flush();
      process.off("exit", output.flush);
    },
  };
}

function serveStatus(
  engine: Engine,
  options: Options,
  local: LocalHost | undefined,
  rates: () => Rates,
): StatusServer {
  const { findings, watches, resyncs, journal, control, leaderElector, settings } = engine;
  const history = new HistoryRecorder(engine, options.flags["history-max-age"]);
  const identity = {
    version: VERSION,
    namespace: settings.ownNamespace,
    pod: settings.podName,
    startedAt: new Date().toISOString(),
    features: options.features.map(({ name }) => name),
    scope: settings.scope && [...settings.scope],
    dryRun: settings.dryRun,
    settings: describeSettings(options),
  };
  const server = new StatusServer(
    {
      agent: () => ({
        ...identity,
        paused: control.paused,
        loaded: engine.loaded,
        leader: leaderElector?.role === "leader" ? undefined : leaderElector?.holder,
        local: local && { unread: unreadKinds(engine) },
      }),
      finding: (id) => findings.get(id),
      findings: () => findings.all(),
      watchers: () => watches.all().flatMap((watcher) => (local && isUnread(watcher) ? [] : watcher.status)),
      rates,
      activity: () => journal.recent.all(),
      resyncs: () => resyncs.answers,
      history: () => history.read(),
    },
    local?.key,
  );
  findings.changed.listen((id) => server.tell((feed) => feed.findingChanged(id)));
  resyncs.answered.listen((answer) => server.tell((feed) => feed.resyncAnswered(answer)));
  journal.recorded.listen((activity) => server.tell((feed) => feed.activityRecorded(activity)));
  watches.stateChanged.listen(() => server.flushSoon());
  control.pauseChanged.listen(() => server.flushSoon());
  leaderElector?.changed.listen(() => server.flushSoon());
  return server;
}
