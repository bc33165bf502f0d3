import type { StringMap } from "../../../kube/objects";
import { formatSize, MAX_DOCUMENT_BYTES, MIB } from "../../../util/interpreter/limits";
import { type Expression, parseExpression } from "../language/expression";
import { parseCron, parseTimezone, type Schedule, wallClock } from "../language/schedule";
import { type KeyRef, readAccount, readKeyRef, readName } from "./common";
import { parseSpec, type ParsedSpec, type SpecField } from "../fields/spec-field";
import { type ResourceSource, readResourceSource } from "../source-types/resource/spec";

export interface EventSourceSpec {
  account: string;
  events: SourceEvent[];
  service: ServiceSpec | undefined;
}

export type SourceEvent = (ResourceSource | WebhookSource | CalendarSource) & {
  name: string;
  metadata: StringMap;
  /** As it was written, to tell when it has been edited. */
  written: unknown;
};

export interface WebhookSource {
  type: "webhook";
  port: number;
  endpoint: string;
  method: "GET" | "POST";
  token: KeyRef | undefined;
  tls: { cert: KeyRef; key: KeyRef } | undefined;
  maxBodyBytes: number;
  expression: Expression | undefined;
}

export interface CalendarSource {
  type: "calendar";
  schedule: Schedule;
  /** `ticking every 10s` */
  activity: string;
  isExcluded(at: number): boolean;
  /** The ConfigMap that keeps the last tick. */
  persistence: { name: string; create: boolean } | undefined;
  /** How far back to fire missed ticks at start. */
  catchUpMs: number;
  expression: Expression | undefined;
}

export interface ServiceSpec {
  ports: { name: string | undefined; port: number; targetPort: number }[];
  clusterIP: string | undefined;
  labels: StringMap;
  annotations: StringMap;
}

const READERS = { resource: readResourceSource, webhook: readWebhook, calendar: readCalendar };
const SUPPORTED = ["resource", "webhook", "calendar"] as const;
const UNSUPPORTED =
  `amqp azureEventsHub azureQueueStorage azureServiceBus bitbucket bitbucketserver emitter file generic
  gerrit github gitlab hdfs kafka minio mns mqtt nats nsq pubSub pulsar redis redisStream sftp slack sns sqs
  storageGrid stripe`.split(/\s+/);
const MIN_INTERVAL_MS = 100;

export function readEventSource(manifest: unknown): ParsedSpec<EventSourceSpec> {
  return parseSpec(manifest, (root) => {
    const spec = root.at("spec");
    spec.members("template", "service", "eventBusName", "replicas", ...SUPPORTED, ...UNSUPPORTED);
    const others = UNSUPPORTED.map((type) => spec.at(type)).filter(({ given }) => given);
    for (const other of others)
      other.fail("Unsupported", `is not supported: Undrift runs ${SUPPORTED.join(", ")} sources`);

    const entries = SUPPORTED.flatMap((type) =>
      spec
        .at(type)
        .entries()
        .map(([name, field]) => ({ type, name, field })),
    );
    if (entries.length + others.length === 0)
      spec.fail("MissingField", `needs one of ${SUPPORTED.join(", ")}`);
    const events: SourceEvent[] = [];
    for (const { type, name, field } of entries) {
      const event = {
        ...READERS[type](field),
        name,
        metadata: field.at("metadata").textMap(),
        written: field.value,
      };
      for (const earlier of events) checkApart(earlier, event, field);
      events.push(event);
    }
    return {
      account: readAccount(spec.at("template")),
      events,
      service: readService(spec.at("service"), events),
    };
  });
}

function checkApart(earlier: SourceEvent, event: SourceEvent, field: SpecField): void {
  if (earlier.name === event.name) field.fail("DuplicateName", `has the name of a ${earlier.type} event`);
  if (earlier.type !== "webhook" || event.type !== "webhook" || earlier.port !== event.port) return;
  if (event.endpoint && earlier.endpoint === event.endpoint && earlier.method === event.method) {
    field.at("endpoint").fail("DuplicateName", `is the endpoint of ${earlier.name} too`);
  }
  if (JSON.stringify(earlier.tls) !== JSON.stringify(event.tls)) {
    field.at("port").fail("InvalidField", `is the port of ${earlier.name}, which has another certificate`);
  }
}

function readExpression(filter: SpecField, names: readonly string[]): Expression | undefined {
  return filter
    .members("expression")
    .expression.parsed("Expression", (text, fuel) =>
      parseExpression(text, "expr", [...names, "metadata"], fuel),
    );
}

function readWebhook(field: SpecField): WebhookSource {
  const webhook = field.members(
    "port",
    "endpoint",
    "method",
    "authSecret",
    "serverCertSecret",
    "serverKeySecret",
    "maxPayloadSize",
    "filter",
    "metadata",
    "url",
  );
  if (webhook.url.given)
    webhook.url.warn("IgnoredField", "has no effect: the finding says where the webhook is served");
  if (webhook.serverCertSecret.given) webhook.serverKeySecret.required();
  if (webhook.serverKeySecret.given) webhook.serverCertSecret.required();
  const [cert, key] = [
    readKeyRef(webhook.serverCertSecret, "Secret"),
    readKeyRef(webhook.serverKeySecret, "Secret"),
  ];
  const wanted = webhook.maxPayloadSize.integer(1, Number.MAX_SAFE_INTEGER) ?? MIB;
  if (wanted > MAX_DOCUMENT_BYTES)
    webhook.maxPayloadSize.warn(
      "OverLimit",
      `counts as ${formatSize(MAX_DOCUMENT_BYTES)}, the most that Undrift takes`,
    );
  return {
    type: "webhook",
    port: webhook.port.required().integer(1, 65_535) ?? 0,
    endpoint: webhook.endpoint.required().text()?.replace(/^\/?/, "/") ?? "",
    method: webhook.method.required().choice("POST", "GET") ?? "POST",
    token: readKeyRef(webhook.authSecret, "Secret"),
    tls: cert && key && { cert, key },
    maxBodyBytes: Math.min(wanted, MAX_DOCUMENT_BYTES),
    expression: readExpression(webhook.filter, ["body", "header"]),
  };
}

function readCalendar(field: SpecField): CalendarSource {
  const calendar = field.members(
    "schedule",
    "interval",
    "timezone",
    "exclusionDates",
    "persistence",
    "filter",
    "metadata",
  );
  const zone = calendar.timezone.parsed("Timezone", parseTimezone) ?? "UTC";
  const cron = calendar.schedule.parsed("Cron", (text) => parseCron(text, zone));
  const intervalMs = calendar.interval.duration() ?? Number.POSITIVE_INFINITY;
  if (!calendar.schedule.given && !calendar.interval.given)
    field.fail("MissingField", "needs a schedule or an interval");
  if (calendar.schedule.given && calendar.interval.given)
    calendar.interval.warn("IgnoredField", "has no effect beside a schedule");
  else if (intervalMs < MIN_INTERVAL_MS)
    calendar.interval.fail("InvalidField", `must be at least ${MIN_INTERVAL_MS}ms`);

  const clock = wallClock(zone);
  const excluded = new Set(calendar.exclusionDates.items().flatMap(readExcludedDays));
  return {
    type: "calendar",
    schedule: cron ?? ((after) => after + Math.round(intervalMs)),
    activity: cron ? `ticking at ${calendar.schedule.value}` : `ticking every ${calendar.interval.value}`,
    isExcluded: (at) => excluded.has(clock(at).slice(0, 10).replaceAll("-", "")),
    ...readPersistence(calendar.persistence),
    expression: readExpression(calendar.filter, ["eventTime"]),
  };
}

/** As `20190102`. */
function readExcludedDays(field: SpecField): string[] {
  const text = field.matching(
    /^EXDATE:\d{8}T\d{6}Z(,\d{8}T\d{6}Z)*$/,
    "dates such as EXDATE:20190102T150405Z",
  );
  return text?.match(/\d{8}/g) ?? [];
}

function readPersistence(field: SpecField): Pick<CalendarSource, "memory" | "catchUpMs"> {
  const { configMap, catchup } = field.members("configMap", "catchup");
  const { name, createIfNotExist } = configMap.members("name", "createIfNotExist");
  const { enabled, maxDuration } = catchup.members("enabled", "maxDuration");
  const catchesUp = enabled.flag();
  if (catchesUp) configMap.required();
  return {
    persistence: configMap.given
      ? { name: readName(name.required()) ?? "", create: createIfNotExist.flag() }
      : undefined,
    catchUpMs: catchesUp ? (maxDuration.duration() ?? Number.POSITIVE_INFINITY) : 0,
  };
}

function readService(field: SpecField, events: readonly SourceEvent[]): ServiceSpec | undefined {
  const service = field.members("ports", "clusterIP", "metadata");
  const { labels, annotations } = service.metadata.members("labels", "annotations");
  const webhooks = events.filter((event) => event.type === "webhook");
  if (field.given && webhooks.length === 0) field.warn("IgnoredField", "has an effect only beside a webhook");
  const ports = service.ports.items().map((item) => {
    const entry = item.members("name", "port", "targetPort", "protocol", "appProtocol", "nodePort");
    const port = entry.port.required().integer(1, 65_535) ?? 0;
    const targetPort = entry.targetPort.integer(0, 65_535) || port;
    if (webhooks.length > 0 && !webhooks.some((webhook) => webhook.port === targetPort)) {
      item.warn("IgnoredField", `leads to port ${targetPort}, which no webhook has`);
    }
    entry.protocol.choice("TCP");
    for (const other of [entry.appProtocol, entry.nodePort]) {
      if (other.given) other.warn("IgnoredField", "is not copied to the Service");
    }
    return { name: entry.name.text(), port, targetPort };
  });
  const spec = {
    ports,
    clusterIP: service.clusterIP.text(),
    labels: labels.textMap(),
    annotations: annotations.textMap(),
  };
  return ports.length > 0 && webhooks.length > 0 ? spec : undefined;
}
