import type { KubeObject, ObjectRef } from "../../../kube/objects";
import { EventFault } from "../../../util/interpreter/errors";
import { isObject, type Json, member, serialize, textOf } from "../../../util/interpreter/json";
import { writePath } from "../language/write-path";
import type { Action } from "../trigger-types/k8s/spec";
import type { KeyRef } from "../spec/common";
import type { HttpAction } from "../trigger-types/http/spec";
import { rereadAction, type Trigger } from "../spec/sensor";
import type { ParameterResolver } from "../events/parameter-resolver";

/** An `http` trigger's request, but for what is to be read from Secrets. */
export interface HttpRequest
  extends Pick<HttpAction, "method" | "timeoutMs" | "secureHeaders" | "basicAuth" | "tls"> {
  url: URL;
  headers: Map<string, string>;
  body: string | undefined;
}

/** What the trigger does with these events, once parameters have edited its template. */
export function actionFor(trigger: Trigger, inputs: ParameterResolver): Action {
  const reread = (template: Json, isFinal: boolean): Action => {
    const { spec, lints } = rereadAction(template, trigger.dependencies, isFinal);
    if (spec) return spec;
    const lint = lints.find(({ severity }) => severity === "error");
    throw new EventFault(
      `with its parameters applied, ${inputs.redactMessage(lint?.message.replace(/\.$/, "") ?? "")}`,
      lint?.message,
    );
  };
  const template = inputs.apply(trigger.parameters, trigger.template);
  const action = (trigger.parameters.length === 0 && trigger.action) || reread(template, false);
  if (action.type !== "http" || action.parameters.length === 0) return action;
  return reread({ http: inputs.apply(action.parameters, member(template, "http") ?? {}) }, true);
}

export function httpRequestFor(action: HttpAction, inputs: ParameterResolver): HttpRequest {
  const { url, method, timeoutMs, secureHeaders, basicAuth, tls, host } = action;
  if (!url) throw new EventFault("it has no URL");
  const headers = new Map(Object.entries(action.headers).map(([name, value]) => [name.toLowerCase(), value]));
  for (const { name, source } of action.dynamicHeaders) {
    const value = inputs.valueOf(source);
    if (value !== undefined) headers.set(name.toLowerCase(), textOf(value));
  }
  if (host) headers.set("host", host);
  return { url, method, timeoutMs, secureHeaders, basicAuth, tls, headers, body: bodyFor(action, inputs) };
}

function bodyFor({ payload }: HttpAction, inputs: ParameterResolver): string | undefined {
  let body: Json | undefined;
  for (const { source, dest } of payload) {
    const value = inputs.valueOf(source);
    if (value === undefined) continue;
    if (!dest) return textOf(value);
    body = writePath(dest, body, value);
  }
  return body === undefined ? undefined : serialize(body);
}

/** Reads one key of a Secret or a ConfigMap. A Secret's value loses one trailing newline. */
export async function readKey(
  get: (object: ObjectRef) => Promise<KubeObject | undefined>,
  namespace: string,
  { kind, name, key }: KeyRef,
): Promise<string> {
  const object = await get({ apiVersion: "v1", kind, namespace, name });
  const value = isObject(object?.data) ? member(object.data, key) : undefined;
  if (typeof value !== "string") throw new MissingKeyError(kind, name, object && key);
  return kind === "Secret" ? Buffer.from(value, "base64").toString().replace(/\n$/, "") : value;
}

/** Its message has names that a parameter may have filled in. */
export class MissingKeyError extends Error {
  readonly #parts: [kind: string, name: string, key: string | undefined];

  constructor(kind: string, name: string, key: string | undefined) {
    super();
    this.#parts = [kind, name, key];
    this.message = this.describe((text) => text);
  }

  describe(shown: (name: string) => string): string {
    const [kind, name, key] = this.#parts;
    return `the ${kind} ${shown(name)} ${key === undefined ? "does not exist" : `has no key ${shown(key)}`}`;
  }
}
