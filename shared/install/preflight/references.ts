import * as v from "valibot";
import type { Cluster } from "../../client/cluster/cluster";
import { undefinedIfForbidden } from "../../client/cluster/failures";
import { describeRef, type ObjectRef, refKey } from "../../kube/objects";
import { type RenderedObject, refTo } from "../objects/manifest";
import { read } from "../objects/requests";

const Source = v.optional(
  v.object({
    name: v.optional(v.string()),
    secretName: v.optional(v.string()),
    optional: v.optional(v.boolean()),
  }),
);
const Variable = v.object({
  valueFrom: v.optional(v.object({ secretKeyRef: Source, configMapKeyRef: Source }), {}),
});
const Container = v.object({
  env: v.optional(v.array(Variable), []),
  envFrom: v.optional(v.array(v.object({ secretRef: Source, configMapRef: Source })), []),
});
const Deployment = v.object({
  spec: v.object({
    template: v.object({
      spec: v.object({
        containers: v.array(Container),
        volumes: v.optional(v.array(v.object({ secret: Source, configMap: Source })), []),
      }),
    }),
  }),
});

/** Names each Secret and ConfigMap without which a pod would not start. One that the user may not read is taken to exist. */
export async function missingReferences(
  cluster: Cluster,
  objects: readonly RenderedObject[],
): Promise<string[]> {
  const known = new Set(objects.map((manifest) => refKey(refTo(manifest))));
  const problems: string[] = [];
  for (const [value, ref] of objects.flatMap(requiredBy)) {
    if (known.has(refKey(ref))) continue;
    known.add(refKey(ref));
    const exists = await read(cluster, ref, { metadataOnly: true }).then(Boolean, undefinedIfForbidden);
    if (exists === false)
      problems.push(
        `${describeRef(ref)} does not exist. Create it first, or mark it as optional in ${value}.`,
      );
  }
  return problems;
}

/** Each with the value that names it. What is malformed is left for the dry run to report. */
function requiredBy(manifest: RenderedObject): [value: string, ref: ObjectRef][] {
  const deployment = v.safeParse(Deployment, manifest);
  if (!deployment.success) return [];
  const { containers, volumes } = deployment.output.spec.template.spec;
  const named = (value: string, ...sources: v.InferOutput<typeof Source>[]): [string, ObjectRef][] =>
    (["Secret", "ConfigMap"] as const).flatMap((kind, index): [string, ObjectRef][] => {
      const { secretName, name = secretName, optional } = sources[index] ?? {};
      const { namespace } = manifest.metadata;
      return name && !optional ? [[value, { apiVersion: "v1", kind, namespace, name }]] : [];
    });
  return [
    ...containers.flatMap(({ env, envFrom }) => [
      ...env.flatMap(({ valueFrom }) => named("env", valueFrom.secretKeyRef, valueFrom.configMapKeyRef)),
      ...envFrom.flatMap(({ secretRef, configMapRef }) => named("envFrom", secretRef, configMapRef)),
    ]),
    ...volumes.flatMap(({ secret, configMap }) => named("extraVolumes", secret, configMap)),
  ];
}
