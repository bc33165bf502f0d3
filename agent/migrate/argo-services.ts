import * as v from "valibot";
import { readEventSource } from "../../shared/features/trigger/spec/event-source";
import { type KubeObject, qualifiedName } from "../../shared/kube/objects";

const Service = v.object({
  spec: v.object({
    selector: v.record(v.string(), v.string()),
    ports: v.optional(
      v.array(v.object({ port: v.number(), targetPort: v.optional(v.union([v.number(), v.string()])) })),
      [],
    ),
  }),
});

const ARGO_CONTROLLER = "eventsource-controller";

/**
 * Says what to change for each Service of the user's that leads to a webhook in Argo's pod for the EventSource.
 * Undrift starts no such pod.
 */
export function strandedServices(source: KubeObject, services: readonly KubeObject[]): string[] {
  const { namespace, name } = source.metadata;
  const { spec } = readEventSource(source);
  const generated = `${name}-eventsource-svc`;
  return services.flatMap((service) => {
    const { metadata } = service;
    const isArgos = metadata.ownerReferences?.some(({ uid }) => uid === source.metadata.uid);
    if (metadata.namespace !== namespace || isArgos || !v.is(Service, service)) return [];
    const { selector, ports = [] } = service.spec;
    const owner = selector.controller === ARGO_CONTROLLER ? selector["owner-name"] : undefined;
    if ((selector["eventsource-name"] ?? owner) !== name) return [];
    // A Service for Argo's metrics leads to no webhook.
    const served = ports
      .map(({ port, targetPort = port }) => ({ port, targetPort }))
      .filter(({ targetPort }) => spec?.events.some(({ port }) => port === targetPort));
    if (served.length === 0) return [];

    const setPorts = `set spec.service.ports to ${JSON.stringify(served)} on the EventSource`;
    const change =
      metadata.name === generated
        ? `Delete it, and ${setPorts}, which makes it again`
        : `First ${setPorts}, then point its callers and Ingresses at ${generated}, and delete it`;
    return `The Service ${qualifiedName(metadata)} selects Argo's pod, and would be left with no endpoints. ${change}.`;
  });
}
