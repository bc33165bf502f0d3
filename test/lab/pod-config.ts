import type { Kube } from "./kube";

/** The data of each Secret and ConfigMap that a pod uses, by `Secret shop/db`. One that is absent is `null`. */
export type PodConfig = Record<string, object | null>;

/** Reads what the pod's containers would be given if they started now. */
export async function readConfig(kube: Kube, pod): Promise<PodConfig> {
  const read = async (source: string) => {
    const object = await kube.find(source);
    return [source, object && { ...object.data }];
  };
  return Object.fromEntries(await Promise.all(sourcesOf(pod).map(read)));
}

function sourcesOf({ metadata, spec }) {
  const uses = [
    ...(spec.volumes ?? []),
    ...spec.containers.flatMap(({ envFrom = [], env = [] }) => [
      ...envFrom,
      ...env.map(({ valueFrom = {} }) => valueFrom),
    ]),
  ];
  return uses.flatMap((use) => {
    const secret = use.secret?.secretName ?? (use.secretRef ?? use.secretKeyRef)?.name;
    const configMap = (use.configMap ?? use.configMapRef ?? use.configMapKeyRef)?.name;
    if (secret) return [`Secret ${metadata.namespace}/${secret}`];
    return configMap ? [`ConfigMap ${metadata.namespace}/${configMap}`] : [];
  });
}
