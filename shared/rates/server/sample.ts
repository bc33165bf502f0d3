import { spellResource } from "../../kube/objects";
import { parseCountingSchemaName } from "./flow-schemas";

/** The counters of one API server at one moment. */
export interface ServerSample {
  /** The process's start time, which differs between servers and changes at a restart. */
  server: string;
  atMs: number;
  /** By verb, resource and status, joined with spaces. */
  requests: Map<string, number>;
  /** By the name of one of our FlowSchemas. */
  dispatched: Map<string, number>;
}

const WANTED =
  /^(apiserver_request_total|apiserver_flowcontrol_dispatched_requests_total|process_start_time_seconds)(?:\{(.*)\})? (\S+)/gm;

/** The metrics use HTTP's words for these. */
const VERBS = new Map([
  ["post", "create"],
  ["put", "update"],
  ["apply", "patch"],
]);

/** Reads the text of `/metrics`. */
export function parseServerSample(text: string, atMs: number): ServerSample {
  const sample: ServerSample = { server: "", atMs, requests: new Map(), dispatched: new Map() };
  for (const [, metric, labels = "", value] of text.matchAll(WANTED)) {
    const label = (name: string): string => labelIn(labels, name);
    const add = (counters: Map<string, number>, key: string): void => {
      counters.set(key, (counters.get(key) ?? 0) + (Number(value) || 0));
    };
    if (metric === "process_start_time_seconds") {
      sample.server = value ?? "";
    } else if (metric === "apiserver_request_total") {
      const verb = label("verb").toLowerCase();
      // For a request that is for no resource, the path is given as the subresource.
      const resource = label("resource")
        ? spellResource(label("resource"), label("group"), label("subresource"))
        : `/${label("subresource").replace(/^\//, "")}`;
      add(sample.requests, [VERBS.get(verb) ?? verb, resource, label("code")].join(" "));
    } else if (parseCountingSchemaName(label("flow_schema"))) {
      add(sample.dispatched, label("flow_schema"));
    }
  }
  if (!sample.server || sample.requests.size === 0) {
    throw new Error("what answers at /metrics is not a Kubernetes API server, or hides its request counters");
  }
  return sample;
}

function labelIn(labels: string, name: string): string {
  const opening = `,${name}="`;
  const start = `,${labels}`.indexOf(opening);
  if (start < 0) return "";
  const valueAt = start + opening.length - 1;
  return labels.slice(valueAt, labels.indexOf('"', valueAt));
}
