import type { Container, PodSpec, Volume } from "../../kube/pod-template";
import type { SourceKind } from "./annotations";

/** A source, within the namespace of the workload that names it. */
export interface SourceName {
  kind: SourceKind;
  name: string;
}

/** A source that the pods mount, or read into their environment. */
export interface Reference extends SourceName {
  /** The container that gets the stamp. */
  container: string;
  /** The keys that the pods use. Undefined if they use all. */
  keys: readonly string[] | undefined;
}

interface Site {
  kind: SourceKind;
  name: string | undefined;
  keys?: (string | undefined)[];
}

/** `ConfigMap/settings`. It is stored in the ledger. */
export function sourceKey({ kind, name }: SourceName): string {
  return `${kind}/${name}`;
}

/** `ConfigMap settings` */
export function describeSource({ kind, name }: SourceName): string {
  return `${kind} ${name}`;
}

/** Sites are visited in the order in which Reloader picks the container to stamp. */
export function referencesOf({ containers, initContainers, volumes }: PodSpec): Reference[] {
  const references = new Map<string, Reference>();
  const add = ({ kind, name, keys }: Site, container: Container | undefined): void => {
    if (!name || !container) return;
    const earlier = references.get(sourceKey({ kind, name })) ?? { container: container.name, keys: [] };
    const used = earlier.keys && keys && [...new Set([...earlier.keys, ...keys.flatMap((key) => key ?? [])])];
    references.set(sourceKey({ kind, name }), {
      kind,
      name,
      container: earlier.container,
      keys: used?.sort(),
    });
  };
  const visit = (sitesOf: (container: Container) => Site[]): void => {
    for (const container of containers) for (const site of sitesOf(container)) add(site, container);
    for (const container of initContainers) for (const site of sitesOf(container)) add(site, containers[0]);
  };

  for (const volume of volumes) visit((container) => mountSites(volume, container));
  visit(envSites);
  return [...references.values()];
}

/** Sources that a volume names and that no container mounts or reads. */
export function unmountedSources(spec: PodSpec): SourceName[] {
  const referenced = new Set(referencesOf(spec).map(sourceKey));
  return spec.volumes
    .flatMap(volumeSites)
    .flatMap(({ kind, name }) => (name && !referenced.has(sourceKey({ kind, name })) ? { kind, name } : []));
}

function mountSites(volume: Volume, container: Container): Site[] {
  return container.volumeMounts
    .filter((mount) => mount.name === volume.name)
    .flatMap(({ subPath }) =>
      // Without `items`, each key is a file of the same name, and `subPath` mounts one of them.
      volumeSites(volume).map((site) => (site.keys || !isKey(subPath) ? site : { ...site, keys: [subPath] })),
    );
}

function isKey(subPath: string | undefined): subPath is string {
  return subPath !== undefined && /^\.?[\w-][\w.-]*$/.test(subPath);
}

function volumeSites({ configMap, secret, projected, csi }: Volume): Site[] {
  const site = (kind: SourceKind, name: string | undefined, items: { key?: string }[] = []): Site => ({
    kind,
    name,
    keys: items.length > 0 ? items.map(({ key }) => key) : undefined,
  });
  return [
    site("ConfigMap", configMap?.name, configMap?.items),
    site("Secret", secret?.secretName, secret?.items),
    site("SecretProviderClass", csi?.volumeAttributes?.secretProviderClass),
    ...(projected?.sources ?? []).flatMap((source) => [
      site("ConfigMap", source.configMap?.name, source.configMap?.items),
      site("Secret", source.secret?.name, source.secret?.items),
    ]),
  ];
}

function envSites({ env, envFrom }: Container): Site[] {
  return [
    ...env.flatMap(({ valueFrom: { configMapKeyRef, secretKeyRef } = {} }): Site[] => [
      { kind: "ConfigMap", name: configMapKeyRef?.name, keys: [configMapKeyRef?.key] },
      { kind: "Secret", name: secretKeyRef?.name, keys: [secretKeyRef?.key] },
    ]),
    ...envFrom.flatMap(({ configMapRef, secretRef }): Site[] => [
      { kind: "ConfigMap", name: configMapRef?.name },
      { kind: "Secret", name: secretRef?.name },
    ]),
  ];
}
