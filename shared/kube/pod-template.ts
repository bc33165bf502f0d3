import * as v from "valibot";
import { isRecord } from "../util/values";
import type { StringMap } from "./objects";

// A manifest or a custom resource may hold anything, so a field of the wrong shape counts as absent.
const maybe = <Schema extends v.GenericSchema>(schema: Schema) => v.fallback(v.optional(schema), undefined);
const list = <Schema extends v.GenericSchema>(schema: Schema) => v.fallback(v.array(schema), () => []);
const text = maybe(v.string());

const items = list(v.object({ key: text, path: text }));
const ProjectedObject = maybe(v.object({ name: text, items }));
const KeySelector = maybe(v.object({ name: text, key: text }));
const Named = maybe(v.object({ name: text }));

const Volume = v.object({
  name: text,
  configMap: ProjectedObject,
  secret: maybe(v.object({ secretName: text, items })),
  projected: maybe(
    v.object({ sources: list(v.object({ configMap: ProjectedObject, secret: ProjectedObject })) }),
  ),
  csi: maybe(v.object({ volumeAttributes: maybe(v.object({ secretProviderClass: text })) })),
});

const Container = v.object({
  name: v.fallback(v.string(), ""),
  command: list(text),
  args: list(text),
  volumeMounts: list(v.object({ name: text, subPath: text })),
  envFrom: list(v.object({ configMapRef: Named, secretRef: Named })),
  env: list(
    v.object({
      name: v.fallback(v.string(), ""),
      value: text,
      valueFrom: maybe(
        v.object({
          configMapKeyRef: KeySelector,
          secretKeyRef: KeySelector,
          fieldRef: maybe(v.object({ fieldPath: text })),
        }),
      ),
    }),
  ),
});

const PodSpec = v.object({
  containers: list(Container),
  initContainers: list(Container),
  volumes: list(Volume),
});

export type Volume = v.InferOutput<typeof Volume>;
export type Container = v.InferOutput<typeof Container>;
export type PodSpec = v.InferOutput<typeof PodSpec>;

/** The parts of a pod's spec that can name a source. */
export function readPodSpec(spec: unknown): PodSpec {
  return v.parse(PodSpec, isRecord(spec) ? spec : {});
}

/** The annotations whose values are text. The API server accepts no others. */
export function readAnnotations(annotations: unknown): StringMap {
  const entries = isRecord(annotations) ? Object.entries(annotations) : [];
  return Object.fromEntries(
    entries.filter((entry): entry is [string, string] => typeof entry[1] === "string"),
  );
}
