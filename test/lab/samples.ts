import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { installCrd } from "./crds";
import { type Kube, parseManifests } from "./kube";
import { SAMPLE_WORKSPACE } from "./paths";

export const PROBLEMS = [1, 2, 3, 4, 5];

/** What another client keeps rewriting in problem 5. */
export const BUSY_OBJECT = "ConfigMap autoscaling/scaler-status";

/** Applied last, so that they find their config, their rights and their kinds in place. */
const CONSUMERS = ["Deployment", "NatsCluster", "EventSource", "Sensor"];

/** The file of a sample, by its number. */
export function samplePath(problem: number, workspace = SAMPLE_WORKSPACE) {
  const name = readdirSync(SAMPLE_WORKSPACE).find((file) => file.startsWith(`${problem}-`));
  return join(workspace, name);
}

/** Applies a sample, and gives the stored objects. */
export function applySample(kube: Kube, problem: number) {
  return applyFile(kube, samplePath(problem));
}

/** Applies a file in the order that its objects need, so that the file can put the interesting one first. */
export async function applyFile(kube: Kube, path: string) {
  const manifests = parseManifests(readFileSync(path, "utf8"));
  if (!manifests.every((one) => one.apiVersion && one.kind && one.metadata?.name)) {
    throw new Error("Each document needs apiVersion, kind and metadata.name.");
  }
  const rank = ({ kind }) =>
    kind === "Namespace" || kind === "CustomResourceDefinition" ? -2 : CONSUMERS.indexOf(kind);
  const stored = [];
  for (const one of manifests.toSorted((a, b) => rank(a) - rank(b))) {
    stored.push(await (one.kind === "CustomResourceDefinition" ? installCrd(kube, one) : kube.apply(one)));
  }
  return stored;
}

/** Keeps putting a new timestamp on an object, as a careless controller does. Gives a function that stops it. */
export function keepRewriting(kube: Kube, target, { manager = "busy-controller", everyMs = 500 } = {}) {
  const client = kube.as(manager);
  let writing = false;
  const timer = setInterval(async () => {
    if (writing) return;
    writing = true;
    // Such a client does not care whether its write arrives.
    await client.annotate(target, { "example.com/last-seen": new Date().toISOString() }).catch(() => {});
    writing = false;
  }, everyMs);
  return () => clearInterval(timer);
}
