import type { Cluster } from "../../shared/client/cluster/cluster";
import { findKind, namesKind } from "../../shared/client/cluster/kinds";
import { readObject } from "../../shared/client/cluster/live-object";
import { readChainEnds } from "../../shared/client/explain/chain-ends";
import { explain, explanationLines, watcherName } from "../../shared/client/explain/explain";
import {
  absenceOf,
  besideState,
  laggingWatchers,
  noticesFor,
  problemsIn,
  type StatusView,
  show,
  timeSince,
  worstFirst,
} from "../../shared/client/status/view";
import { describeRef, type ObjectRef, refKey } from "../../shared/kube/objects";
import { indexOf } from "../../shared/manifests/match/finding-index";
import { SECRET_TEMPLATES } from "../../shared/manifests/parse/shapes";
import { issuerOf } from "../../shared/manifests/render/makers";
import { type Finding, isProblem } from "../../shared/protocol/findings";
import { count, listOf } from "../../shared/util/text";
import { type Invocation, UsageError } from "./invocation";
import { EXIT, type ExitCode, type Output, table } from "./output";
import type { Session } from "./session";
import { watchFeed } from "./watch";

export async function status(
  { namespace, watch }: Invocation,
  output: Output,
  session: Session,
): Promise<ExitCode> {
  const view = await session.view();
  if (watch)
    return watchFeed(session.feed, output, (each) => printStatus(each, namespace, output), namespace);
  printStatus(view, namespace, output);
  return EXIT.ok;
}

function printStatus(view: StatusView, namespace: string | undefined, output: Output): void {
  const { agent, at, watchers } = view.status;
  const isAsked = (finding: Finding): boolean => !namespace || finding.object.namespace === namespace;
  const findings = [...view.status.findings.values()].filter(isAsked).sort(worstFirst);
  // Healthy mirrors are summed up by their source, unless that is in another namespace than was asked for.
  const listed = findings.filter(({ parent, state }) => !parent || namespace || state !== "in-sync");
  const problems = namespace ? findings.filter(({ state }) => isProblem(state)) : problemsIn(view.status);

  output.result(
    {
      agent,
      at,
      live: view.live,
      findings: findings.map((finding) => withStaleWatchers(finding, view)),
      watchers: [...watchers.values()],
    },
    [
      agent.fromEvents
        ? `Undrift's Events in ${view.place}: ${count(problems.length, "problem")} reported.`
        : `Undrift ${agent.version} in ${view.place}: ${count(problems.length, "problem")}, ${count(findings.length, "finding")}.`,
      ...noticesFor(agent),
      ...table(
        ["STATE", "FEATURE", "OBJECT", "FOR", "SUMMARY"],
        listed.map((finding) => {
          const shown = show(finding, view);
          return [
            shown.state,
            finding.feature,
            describeRef(finding.object),
            timeSince(finding.since, view),
            besideState(shown),
          ];
        }),
      ),
      ...table(
        ["WATCHER", "STATE", "FOR", "CAUSE"],
        laggingWatchers(view.status).map((watcher) => [
          watcherName(watcher),
          watcher.state,
          timeSince(watcher.since, view),
          watcher.message ?? "",
        ]),
      ),
    ],
  );
}

export async function explainObject(
  invocation: Invocation,
  output: Output,
  session: Session,
): Promise<ExitCode> {
  const view = await session.view();
  // An agent at an address need not be in the kubeconfig's cluster.
  const cluster = invocation.agent ? undefined : session.cluster;
  const object = findKnown(invocation, view) ?? (cluster && (await findIssuer(invocation, cluster)));
  if (!object) {
    const { object: typed, namespace } = invocation;
    const { message } = absenceOf({ namespace }, [], view);
    throw new Error(`Nothing is known of ${typed?.kind}/${typed?.name}. ${message}`);
  }
  const ends = cluster && (await readChainEnds(cluster, indexOf(view.status), object));
  const explanation = explain(view.status, object, ends);
  const findings = explanation.findings.map((finding) => withStaleWatchers(finding, view));
  const dependents = explanation.dependents.map((finding) => withStaleWatchers(finding, view));
  output.result({ ...explanation, findings, dependents }, explanationLines(view, object, [], ends));
  return EXIT.ok;
}

/** A script should not have to join two lists to learn that a state may be out of date. */
function withStaleWatchers(finding: Finding, view: StatusView): Finding & { staleWatchers: string[] } {
  return { ...finding, staleWatchers: view.status.staleWatchersUnder(finding).map(({ id }) => id) };
}

/** A ConfigMap has no finding of its own, but is known through the workloads that it restarts. */
function findKnown({ object: typed, namespace }: Invocation, view: StatusView): ObjectRef | undefined {
  const { kind = "", name } = typed ?? {};
  const known = [...view.status.findings.values()]
    .flatMap(({ object, parent, related, origin }) =>
      [object, parent ?? [], issuerOf(object, origin) ?? [], related].flat(),
    )
    .filter((object) => object.name === name && namesKind(kind, object))
    .filter((object) => !namespace || !object.namespace || object.namespace === namespace);
  const [first, ...others] = new Map(known.map((object) => [refKey(object), object])).values();
  if (!first || others.length === 0) return first;
  const names = [first, ...others].map((object) => `${describeRef(object)} (${object.apiVersion})`);
  throw new UsageError(`That could be ${listOf(names)}. Choose with -n or KIND.GROUP`);
}

/** The agent names an issuer only if its Secret is mirrored, so the cluster is asked for the others. */
async function findIssuer(
  { object: typed, namespace }: Invocation,
  cluster: Cluster,
): Promise<ObjectRef | undefined> {
  const word = typed?.kind.split(".")[0]?.toLowerCase();
  const isIssuer = [...SECRET_TEMPLATES.keys()].some((kind) => String(kind).toLowerCase() === word);
  if (!typed || !isIssuer) return undefined;
  if (!namespace) throw new UsageError(`Give the namespace of ${typed.kind}/${typed.name} with -n`);
  const { apiVersion, kind } = await findKind(cluster, typed.kind);
  const issuer = { apiVersion, kind, namespace, name: typed.name };
  return (await readObject(cluster, issuer)) && issuer;
}
