import type { Container, PodSpec } from "../../kube/pod-template";

/** A ConfigMap that a program is told to read from the API server, which Kubernetes knows nothing of. */
export interface ArgumentMention {
  name: string;
  /** As it is written: `--configmap=$(POD_NAMESPACE)/nginx`. */
  argument: string;
}

/** `--configmap`, `--tcp-services-configmap`, `-nginx-configmaps`, `--config-map-name` */
const CONFIG_MAP_FLAG = /^(--?(?:[a-z\d]+[-_.]){0,8}config[-_]?maps?(?:[-_]?name)?)(?:=(.*))?$/i;
const OBJECT_NAME = /^[a-z\d]([a-z\d.-]{0,251}[a-z\d])?$/;
const MAX_ARGUMENT_LENGTH = 512;

/** Those in the workload's own namespace, since no annotation can watch another. */
export function configMapsInArguments(spec: PodSpec, namespace: string | undefined): ArgumentMention[] {
  const mentions = spec.containers.flatMap((container) => {
    const words = [...container.command, ...container.args].map((word = "") =>
      word.length > MAX_ARGUMENT_LENGTH ? "" : word,
    );
    return words.flatMap((word, index) => {
      const [, flag, inline] = CONFIG_MAP_FLAG.exec(word) ?? [];
      const value = inline ?? words[index + 1];
      const name = flag && value && localName(value, container, namespace);
      return name ? { name, argument: inline ? word : `${flag} ${value}` } : [];
    });
  });
  return [...new Map(mentions.map((mention) => [mention.name, mention])).values()];
}

function localName(value: string, container: Container, namespace: string | undefined): string | undefined {
  const own = namespace ?? "$(own)";
  const expanded = value.replace(/\$\((\w+)\)/g, (reference, variable) => {
    const entry = container.env.findLast(({ name }) => name === variable);
    return entry?.valueFrom?.fieldRef?.fieldPath === "metadata.namespace" ? own : (entry?.value ?? reference);
  });
  const name = expanded.startsWith(`${own}/`) ? expanded.slice(own.length + 1) : expanded;
  // `--enable-configmap=true` is a switch, and `--configmap=app.yaml` is a file.
  return OBJECT_NAME.test(name) && !/^(true|false|\d+)$|\.(ya?ml|json)$/.test(name) ? name : undefined;
}
