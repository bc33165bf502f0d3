import { stringify } from "yaml";
import { describeRef } from "../../../shared/kube/objects";
import { DEFAULT_AGENT_NAMESPACE } from "../../../shared/protocol/endpoint";
import { type Finding, isProblem } from "../../../shared/protocol/findings";
import { count } from "../../../shared/util/text";
import type { DueWrite } from "../../engine/findings/due-write";
import { type HandOver, planHandOver } from "../../migrate/argo";
import { findPredecessors, listArgoObjects } from "../../migrate/find-in-cluster";
import { scopeOf } from "../../migrate/predecessor";
import { translateToValues } from "../../migrate/values";
import type { Subcommand } from "../common/command";
import { installationOptions } from "../common/options";
import { EXIT, table } from "../common/output";

export const plan: Subcommand = {
  name: "plan",
  summary: "What taking over from Reflector, Reloader and Argo Events would do",
  options: installationOptions("plan"),
  examples: ["plan --context=prod"],

  async run({ options }, output, { cluster }) {
    // This loads the whole agent, which no other command should wait for.
    const { checkFlag, dryRunAgent } = await import("../../dry-run");
    const { context } = cluster;
    const predecessors = await findPredecessors(cluster);
    const { values, notes } = translateToValues(predecessors, checkFlag);
    const findings = await dryRunAgent(cluster, options.agentNamespace ?? DEFAULT_AGENT_NAMESPACE, values);
    const { writes, problems } = writesAndProblems(findings);
    const argo = planHandOver(await listArgoObjects(cluster));
    const found = predecessors.map((one) => ({ tool: one.tool, object: one.object, scope: scopeOf(one) }));

    output.result({ context, found, values, notes, writes, problems, argo }, [
      ...found.map(({ tool, object }) => `${tool} runs in ${context}, as ${describeRef(object)}.`),
      found.length > 0
        ? "The equal values for Undrift:"
        : `Neither Reflector nor Reloader runs in ${context}. This plan is for these values:`,
      "",
      ...stringify(values, { version: "1.1", lineWidth: 0 }).split("\n"),
      ...notes.flatMap((note) => [note, ""]),
      `Taking over would make ${writes.length > 0 ? count(writes.length, "write") : "no write"}, besides Undrift's own ledger and Events.`,
      ...table(
        ["OBJECT", "WRITE"],
        writes.map(({ object, action }) => [describeRef(object), action]),
      ),
      ...table(
        ["NEEDS A LOOK", "WHY"],
        problems.map(({ object, message }) => [describeRef(object), message]),
      ),
      ...describeHandOver(argo),
    ]);
    return EXIT.ok;
  },
};

function describeHandOver({ objects, steps, wayBack }: HandOver): string[] {
  const numbered = (heading: string, lines: readonly string[]): string[] =>
    lines.length > 0 ? ["", heading, ...lines.map((line, index) => `  ${index + 1}. ${line}`)] : [];
  return [
    ...table(
      ["ARGO EVENTS", "RUNS HERE"],
      objects.map(({ object, obstacles }) => [
        describeRef(object),
        obstacles.length > 0 ? `no: ${obstacles.join(" ")}` : "yes",
      ]),
    ),
    ...numbered("To hand over those that run here, in this order:", steps),
    ...numbered("The way back:", wayBack),
  ];
}

function writesAndProblems(findings: readonly (Finding & { dueWrite?: DueWrite })[]) {
  // A source's finding only sums up those of its mirrors.
  const parents = new Set(
    findings.flatMap(({ parent, feature }) => (parent ? [`${feature} ${describeRef(parent)}`] : [])),
  );
  const due = findings
    .filter(
      ({ state, feature, object }) => isProblem(state) && !parents.has(`${feature} ${describeRef(object)}`),
    )
    .sort((a, b) => describeRef(a.object).localeCompare(describeRef(b.object)));
  return {
    writes: due
      .filter(({ reason }) => reason === "DryRun")
      .map(({ object, feature, dueWrite, message }) => ({
        object,
        feature,
        action: dueWrite?.action ?? message,
      })),
    problems: due
      .filter(({ reason }) => reason !== "DryRun")
      .map(({ object, feature, reason, message }) => ({ object, feature, reason, message })),
  };
}
