import * as vscode from "vscode";
import { displayFinding } from "../../shared/client/status/display";
import { pausesIn } from "../../shared/client/status/pauses";
import { worstFirst } from "../../shared/client/status/problems";
import { describeRef, type ObjectRef, refKey } from "../../shared/kube/objects";
import type { ClusterSession } from "../connection/session";
import type { ObjectArgument } from "../documents/object-argument";
import { pick } from "../ui/dialogs";
import type { CommandContext } from "./command-context";
import { manifestAtCursor, subjectAtCursor } from "./cursor";
import type { ObjectChoice } from "./object-choices";

const KIND_AND_NAME = /^([\w.-]+)(?:\/| +)(\w[\w.:-]*)$/;

export function pickSubject(
  { connection }: CommandContext,
  subjects: readonly ObjectArgument[],
): Promise<ObjectArgument> {
  const items = subjects.map((subject) => {
    const view = connection.stateOf(subject.context)?.view;
    const [worst] = view?.status.findingsOn(subject.object).sort(worstFirst) ?? [];
    const description = view && worst ? displayFinding(worst, view).summary : "";
    return { label: describeRef(subject.object), description, value: subject };
  });
  return pick("Choose a workload", items);
}

export async function pickObject(ctx: CommandContext, choice: ObjectChoice): Promise<ObjectRef> {
  const { session } = ctx.connection;
  const view = ctx.connection.state?.view;
  if (!view) throw new Error("Undrift has not heard from an agent yet. Run Undrift: Connect first.");
  const items = new Map<string, { label: string; description: string; value: ObjectRef }>();
  for (const finding of [...view.status.findings.values()].sort(worstFirst)) {
    const { object } = finding;
    if (items.has(refKey(object)) || !choice.fits(object, view.status.findingsOn(object))) continue;
    items.set(refKey(object), {
      label: describeRef(object),
      description: displayFinding(finding, view).summary,
      value: object,
    });
  }
  const another = session ? [{ label: "Another object…", value: session }] : [];
  // Events name only what has a problem, so any other object must be named by hand.
  const picked = await pick<ObjectRef | ClusterSession>(`Choose ${choice.noun} in ${view.place}`, [
    ...items.values(),
    ...another,
  ]);
  return "cluster" in picked ? askForObject(ctx, picked) : picked;
}

async function askForObject(ctx: CommandContext, session: ClusterSession): Promise<ObjectRef> {
  const written = manifestAtCursor(ctx)?.state.manifest.ref;
  const typed = await vscode.window.showInputBox({
    prompt: `An object in ${session.context}`,
    placeHolder: "KIND/NAME, such as secret/db or deploy/web",
    value: written && `${written.kind}/${written.name}`,
    validateInput: (text) => (KIND_AND_NAME.test(text.trim()) ? undefined : "Write it as KIND/NAME."),
  });
  const [, word, name] = KIND_AND_NAME.exec(typed?.trim() ?? "") ?? [];
  if (!word || !name) throw new vscode.CancellationError();
  const { findKind } = await import("../../shared/client/cluster/kinds");
  const { namespaced, ...kind } = await findKind(session.cluster, word);
  return { ...kind, name, ...(namespaced && { namespace: await pickNamespace(ctx, session) }) };
}

/** Offers the namespaces that the agent reports on, because the user may have no right to list namespaces. */
export async function pickNamespace(
  ctx: CommandContext,
  { context, feed }: ClusterSession,
  pausedFirst = false,
): Promise<string> {
  const status = feed.view?.status;
  const { agent, findings } = status ?? {};
  const known = [...(findings?.values() ?? [])].flatMap(({ object }) => object.namespace ?? []).sort();
  const nearest = subjectAtCursor(ctx)?.object.namespace;
  const paused = (status ? pausesIn(status) : []).flatMap(({ object }) =>
    object.kind === "Namespace" ? object.name : [],
  );
  const names = new Set([
    ...(pausedFirst ? paused : []),
    ...(nearest ? [nearest] : []),
    ...known,
    ...paused,
    ...(agent?.scope ?? []),
  ]);
  const items = [
    ...[...names].map((name) => ({
      label: name,
      description: paused.includes(name) ? "paused" : "",
      value: name,
    })),
    { label: "Another namespace…", value: "" },
  ];
  const name =
    (await pick(`Choose a namespace in ${context}`, items)) ||
    (await vscode.window.showInputBox({ placeHolder: `A namespace in ${context}` }))?.trim();
  if (!name) throw new vscode.CancellationError();
  return name;
}
