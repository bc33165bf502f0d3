import type { Container, PodSpec, Volume } from "../../kube/pod-template";
import { listOf } from "../../util/text";
import type { SourceKind } from "./annotations";

/** A source, within the namespace of the workload that names it. */
export interface LocalSourceRef {
  kind: SourceKind;
  name: string;
}

/** A source that the pods mount, or read into their environment. */
export interface SourceReference extends LocalSourceRef {
  /** The container that gets the stamp. */
  container: string;
  /** The keys that the pods use. Undefined if they use all. */
  keys: readonly string[] | undefined;
}

interface SourceUse {
  kind: SourceKind;
  name: string | undefined;
  keys?: (string | undefined)[];
}

/** `ConfigMap/settings`. It is stored in the ledger. */
export function sourceKey({ kind, name }: LocalSourceRef): string {
  return `${kind}/${name}`;
}

/** `ConfigMap settings` */
export function describeSource({ kind, name }: LocalSourceRef): string {
  return `${kind} ${name}`;
}

/** `ConfigMap settings and Secret tls`. A long list is cut short. */
export function describeSources(sources: readonly LocalSourceRef[]): string {
  return listOf(sources.map(describeSource)) || "its config";
}

/** The uses of sources are visited in the order in which Reloader picks the container to stamp. */
export function referencesOf({ containers, initContainers, volumes }: PodSpec): SourceReference[] {
  const references = new Map<string, SourceReference>();
  const add = ({ kind, name, keys }: SourceUse, container: Container | undefined): void => {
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
  const visit = (usesOf: (container: Container) => SourceUse[]): void => {
    for (const container of containers) for (const use of usesOf(container)) add(use, container);
    for (const container of initContainers) for (const use of usesOf(container)) add(use, containers[0]);
  };

  for (const volume of volumes) visit((container) => mountUses(volume, container));
  visit(envUses);
  return [...references.values()];
}

/** Sources that a volume names and that no container mounts or reads. */
export function unmountedSources(spec: PodSpec): LocalSourceRef[] {
  const referenced = new Set(referencesOf(spec).map(sourceKey));
  const unmounted = spec.volumes
    .flatMap(volumeUses)
    .flatMap(({ kind, name }) => (name && !referenced.has(sourceKey({ kind, name })) ? { kind, name } : []));
  return [...new Map(unmounted.map((source) => [sourceKey(source), source])).values()];
}

function mountUses(volume: Volume, container: Container): SourceUse[] {
  return container.volumeMounts
    .filter((mount) => mount.name === volume.name)
    .flatMap(({ subPath }) =>
      // Without `items`, each key is a file of the same name, and `subPath` mounts one of them.
      volumeUses(volume).map((use) => (use.keys || !isKey(subPath) ? use : { ...use, keys: [subPath] })),
    );
}

function isKey(subPath: string | undefined): subPath is string {
  return subPath !== undefined && /^\.?[\w-][\w.-]*$/.test(subPath);
}

function volumeUses({ configMap, secret, projected, csi }: Volume): SourceUse[] {
  const use = (kind: SourceKind, name: string | undefined, items: { key?: string }[] = []): SourceUse => ({
    kind,
    name,
    keys: items.length > 0 ? items.map(({ key }) => key) : undefined,
  });
  return [
    use("ConfigMap", configMap?.name, configMap?.items),
    use("Secret", secret?.secretName, secret?.items),
    use("SecretProviderClass", csi?.volumeAttributes?.secretProviderClass),
    ...(projected?.sources ?? []).flatMap((source) => [
      use("ConfigMap", source.configMap?.name, source.configMap?.items),
      use("Secret", source.secret?.name, source.secret?.items),
    ]),
  ];
}

function envUses({ env, envFrom }: Container): SourceUse[] {
  return [
    ...env.flatMap(({ valueFrom: { configMapKeyRef, secretKeyRef } = {} }): SourceUse[] => [
      { kind: "ConfigMap", name: configMapKeyRef?.name, keys: [configMapKeyRef?.key] },
      { kind: "Secret", name: secretKeyRef?.name, keys: [secretKeyRef?.key] },
    ]),
    ...envFrom.flatMap(({ configMapRef, secretRef }): SourceUse[] => [
      { kind: "ConfigMap", name: configMapRef?.name },
      { kind: "Secret", name: secretRef?.name },
    ]),
  ];
}
