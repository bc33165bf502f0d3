import { type FeatureDefinition, PATTERN_LIST_HELP, readOn } from "../common/definition";
import * as keys from "./annotations";
import { lintReflector } from "./lint";

const KEY_LIST_HELP = "Commas go between them, and * stands for any text.";

export const reflect: FeatureDefinition = {
  name: "reflect",
  title: "Mirrors",
  keyPrefixes: [keys.REFLECTOR_PREFIX],
  actsOnWorkloads: false,
  lint: lintReflector,
  lintAnnotations: (annotations) => lintReflector({ kind: "Secret", metadata: { annotations } }),
  keysReadOn: { secretOrConfigMap: [...keys.SOURCE_KEYS, keys.REFLECTS] },
  annotations: [
    ...readOn("a source Secret or ConfigMap", [
      [keys.ALLOWED, "Allows mirrors of this object in other namespaces.", "true"],
      [keys.ALLOWED_NAMESPACES, `Where a mirror may be. ${PATTERN_LIST_HELP}`, "shop,team-.*"],
      [keys.ALLOWED_SELECTOR, "Where a mirror may be, as a selector of namespace labels.", "env=prod"],
      [keys.AUTO_ENABLED, "Makes the mirrors automatically. It needs reflection-allowed.", "true"],
      [keys.AUTO_NAMESPACES, `Which allowed namespaces get a mirror. ${PATTERN_LIST_HELP}`, "shop,team-.*"],
      [keys.AUTO_SELECTOR, "Which allowed namespaces get a mirror, as a selector of labels.", "env=prod"],
      [keys.REFLECT_KEYS, `Copies only these data keys. ${KEY_LIST_HELP}`, "ca.crt"],
      [keys.REFLECT_LABELS, `Copies these labels too. ${KEY_LIST_HELP}`, "app.kubernetes.io/*"],
      [keys.REFLECT_ANNOTATIONS, `Copies these annotations too. ${KEY_LIST_HELP}`, "example.com/*"],
    ]),
    ...readOn("a mirror", [
      [keys.REFLECTS, "Keeps this object's data equal to that of NAMESPACE/NAME.", "platform/database"],
      [keys.AUTO_REFLECTS, "Marks an automatic mirror, which is deleted with its source."],
      [keys.REFLECTED_VERSION, "The version of the source that was last copied."],
      [keys.REFLECTED_AT, "When the source was last copied."],
      [keys.REFLECTED_METADATA, "The labels and annotations that were copied."],
    ]),
  ],
};
