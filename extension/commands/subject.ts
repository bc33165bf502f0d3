import * as v from "valibot";
import * as vscode from "vscode";
import type { Target } from "../../shared/client/status/target";
import { show, worstFirst } from "../../shared/client/status/view";
import { describeRef, type ObjectRef, refKey } from "../../shared/kube/objects";
import { sitesOf } from "../../shared/manifests/parse/sites";
import type { TriggerTests } from "../authoring/trigger-tests";
import type { Connection } from "../connection/connection";
import type { Session } from "../connection/session";
import { type Documents, MANIFEST_FILES } from "../documents/documents";
import { landingAt, type ManifestState } from "../documents/manifest-state";
import { Subject } from "../documents/subjects";
import type { Rates } from "../rates/rates";
import type { Tree } from "../tree/tree";
import { pick } from "../ui/dialogs";

export interface Services {
  connection: Connection;
  documents: Documents;
  rates: Rates;
  tree: Tree;
  triggerTests: TriggerTests;
}

/** What a write is aimed at, and through which session. */
export interface CommandTarget<Aimed extends Target = Target> {
  session: Session;
  target: Aimed;
  /** What a person must be told before the write. */
  caveats: string[];
}
export type ObjectCommandTarget = CommandTarget<Extract<Target, { type: "object" }>>;

const GivenSubjects = v.object({ among: v.array(Subject) });

const KIND_AND_NAME = /^([\w.-]+)\/(\w[\w.:-]*)$/;

const InContext = v.object({ context: v.string() });

/** The context of the lens or the row that a command came from. Undefined means the active file's. */
export function contextIn(given: unknown): string | undefined {
  if (v.is(GivenSubjects, given)) return given.among[0]?.context;
  return v.is(InContext, given) ? given.context : undefined;
}

/** The subject that a lens or a row gave, else the manifest at the cursor, else one that the user picks. */
export async function subjectOf(services: Services, given: unknown): Promise<Subject> {
  // The active editor may change while a picker is open.
  const { active } = services.connection.contexts;
  const subject = await findSubject(services, given);
  return { ...subject, context: subject.context ?? active };
}

export async function objectTarget(services: Services, given: unknown): Promise<ObjectCommandTarget> {
  const { object, guessed, context } = await subjectOf(services, given);
  const { session } = agentTarget(services, context);
  const guess = `The manifest names no namespace, or not the whole name. ${describeRef(object)} is the only match that the agent knows.`;
  return { session, target: { type: "object", object }, caveats: guessed ? [guess] : [] };
}

export async function namespaceTarget(services: Services, given: unknown): Promise<CommandTarget> {
  const { session } = agentTarget(services, contextIn(given));
  const namespace = typeof given === "string" && given ? given : await pickNamespace(services, session);
  return { session, target: { type: "namespace", namespace }, caveats: [] };
}

export function agentTarget({ connection }: Services, context = connection.contexts.active): CommandTarget {
  const session = connection.sessionOf(context);
  if (session) return { session, target: { type: "agent" }, caveats: [] };
  throw new Error(
    connection.outlookOf(context)
      ? `Undrift is not connected to ${context}. Run Undrift: Reconnect first.`
      : `Undrift is not connected${context ? ` to ${context}` : ""}. Run Undrift: Connect first.`,
  );
}

async function findSubject(services: Services, given: unknown): Promise<Subject> {
  const several = v.safeParse(GivenSubjects, given);
  if (several.success) return pickAmong(services, several.output.among);
  const parsed = v.safeParse(Subject, given);
  if (parsed.success) return parsed.output;
  return subjectAtCursor(services) ?? { object: await pickObject(services) };
}

function readingAtCursor({
  documents,
}: Services): { reading: ManifestState; line: number; context: string } | undefined {
  const editor = vscode.window.activeTextEditor;
  if (!editor || !vscode.languages.match(MANIFEST_FILES, editor.document)) return undefined;
  const { line } = editor.selection.active;
  const reading = documents.readAt(editor.document, line);
  const context = documents.outlookFor(editor.document)?.context;
  return reading && context ? { reading, line, context } : undefined;
}

function subjectAtCursor(services: Services): Subject | undefined {
  const cursor = readingAtCursor(services);
  if (!cursor) return undefined;
  const { reading, line, context } = cursor;
  const landing = landingAt(reading, line) ?? reading.landings[0];
  const [landedOn, second] = landing?.objects ?? [];
  if (landing && landedOn && !second) {
    return {
      object: landedOn,
      context,
      guessed: landing.match.type === "guess",
      features: landing.site.features,
    };
  }
  const { manifest, match } = reading;
  const features = sitesOf(manifest).flatMap((site) => site.features);
  if ("object" in match) return { object: match.object, context, guessed: match.type === "guess", features };
  // An overlay may give the namespace of an object that the agent says nothing of.
  const object = [reading.target, manifest.ref].find((ref) => ref?.namespace);
  return object && { object, context, features };
}

function pickAmong({ connection }: Services, subjects: readonly Subject[]): Promise<Subject> {
  const choices = subjects.map((subject) => {
    const view = connection.outlookOf(subject.context)?.view;
    const [worst] = view?.status.findingsOn(subject.object).sort(worstFirst) ?? [];
    const description = view && worst ? show(worst, view).summary : "";
    return { label: describeRef(subject.object), description, value: subject };
  });
  return pick("Choose a workload", choices);
}

async function pickObject(services: Services): Promise<ObjectRef> {
  const { outlook, session } = services.connection;
  const view = outlook?.view;
  if (!view) throw new Error("Undrift has not heard from an agent yet. Run Undrift: Connect first.");
  const choices = new Map<string, { label: string; description: string; value: ObjectRef }>();
  for (const finding of [...view.status.findings.values()].sort(worstFirst)) {
    const { object } = finding;
    if (choices.has(refKey(object))) continue;
    choices.set(refKey(object), {
      label: describeRef(object),
      description: show(finding, view).summary,
      value: object,
    });
  }
  const another = session ? [{ label: "Another object…", value: session }] : [];
  // Events name only what has a problem, so any other object must be named by hand.
  const picked = await pick<ObjectRef | Session>(`Choose an object in ${view.place}`, [
    ...choices.values(),
    ...another,
  ]);
  return "cluster" in picked ? askForObject(services, picked) : picked;
}

async function askForObject(services: Services, session: Session): Promise<ObjectRef> {
  const written = readingAtCursor(services)?.reading.manifest.ref;
  const typed = await vscode.window.showInputBox({
    prompt: `An object in ${session.context}`,
    placeHolder: "KIND/NAME, such as secret/db",
    value: written && `${written.kind}/${written.name}`,
    validateInput: (text) => (KIND_AND_NAME.test(text.trim()) ? undefined : "Write it as KIND/NAME."),
  });
  const [, word, name] = KIND_AND_NAME.exec(typed?.trim() ?? "") ?? [];
  if (!word || !name) throw new vscode.CancellationError();
  const { findKind } = await import("../../shared/client/cluster/kinds");
  const { namespaced, ...kind } = await findKind(session.cluster, word);
  return { ...kind, name, ...(namespaced && { namespace: await pickNamespace(services, session) }) };
}

/** The agent's own knowledge is the list, since a user may have no right to list namespaces. */
async function pickNamespace(services: Services, { context, feed }: Session): Promise<string> {
  const { agent, findings } = feed.view?.status ?? {};
  const known = [...(findings?.values() ?? [])].flatMap(({ object }) => object.namespace ?? []).sort();
  const nearest = subjectAtCursor(services)?.object.namespace;
  const names = new Set([...(nearest ? [nearest] : []), ...known, ...(agent?.scope ?? [])]);
  const choices = [
    ...[...names].map((name) => ({ label: name, value: name })),
    { label: "Another namespace…", value: "" },
  ];
  const name =
    (await pick(`Choose a namespace in ${context}`, choices)) ||
    (await vscode.window.showInputBox({ placeHolder: `A namespace in ${context}` }))?.trim();
  if (!name) throw new vscode.CancellationError();
  return name;
}
