import type { StringMap } from "../../../kube/objects";
import type { FieldIndex } from "../fields/field-facts";
import { type ParsedSpec, parseSpec, type SpecField } from "../fields/spec-field";
import type { SourceEvent } from "../interfaces/source-type";
import { SOURCE_TYPES } from "../source-types";
import { readAccount } from "./pod-template";

export interface EventSourceSpec {
  account: string;
  events: SourceEvent[];
  service: ServiceSpec | undefined;
}

export interface ServiceSpec {
  ports: { name: string | undefined; port: number; targetPort: number }[];
  clusterIP: string | undefined;
  labels: StringMap;
  annotations: StringMap;
}

/** The keys that Argo Events has for types. Those that Undrift lacks get an error, where a typo gets a warning. */
const ARGO_SOURCE_TYPES =
  `amqp azureEventsHub azureQueueStorage azureServiceBus bitbucket bitbucketserver calendar emitter file generic
  gerrit github gitlab hdfs kafka minio mns mqtt nats nsq pubSub pulsar redis redisStream resource sftp slack sns
  sqs storageGrid stripe webhook`.split(/\s+/);

export function readEventSource(manifest: unknown, index?: FieldIndex): ParsedSpec<EventSourceSpec> {
  return parseSpec(
    manifest,
    (root) => {
      const spec = root.at("spec");
      const supported = SOURCE_TYPES.map(({ name }) => name);
      const unsupported = ARGO_SOURCE_TYPES.filter((name) => !supported.includes(name));
      spec.members("template", "service", "eventBusName", "replicas", ...supported, ...unsupported);
      const others = unsupported.map((name) => spec.at(name)).filter(({ given }) => given);
      for (const other of others)
        other.fail("Unsupported", `is not supported: Undrift runs ${supported.join(", ")} sources`);

      const entries = SOURCE_TYPES.flatMap((type) =>
        spec
          .at(type.name)
          .entries()
          .map(([name, block]) => ({ type, name, block })),
      );
      if (entries.length + others.length === 0)
        spec.fail("MissingField", `needs one of ${supported.join(", ")}`);
      const events: SourceEvent[] = [];
      for (const { type, name, block } of entries) {
        const event = {
          ...type.read(block),
          type,
          name,
          metadata: block.at("metadata").textMap(),
          raw: block.value,
        };
        for (const earlier of events) {
          if (earlier.name === name)
            block.fail("DuplicateName", `has the name of a ${earlier.type.name} event`);
          if (earlier.type === type) type.checkConflict?.(earlier, event, block);
          else if (event.port && earlier.port === event.port)
            block.fail(
              "InvalidField",
              `has the port of the ${earlier.type.name} event ${earlier.name}; give it another`,
            );
        }
        events.push(event);
      }
      return {
        account: readAccount(spec.at("template")),
        events,
        service: readService(spec.at("service"), events),
      };
    },
    index,
  );
}

function readService(field: SpecField, events: readonly SourceEvent[]): ServiceSpec | undefined {
  const service = field.members("ports", "clusterIP", "metadata");
  const { labels, annotations } = service.metadata.members("labels", "annotations");
  const webhooks = events.filter((event) => event.port !== undefined);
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
