import pLimit from "p-limit";
import * as vscode from "vscode";
import { describeRef } from "../../shared/kube/objects";
import {
  type Behind,
  mayStandBehind,
  placesBehind,
  type Wanted,
} from "../../shared/manifests/match/find-manifest";
import { parseManifests } from "../../shared/manifests/parse/parse";
import { decodeText } from "../../shared/util/decode";
import { type Documents, MAX_EDITOR_BYTES } from "../documents/documents";
import type { Subject } from "../documents/subjects";
import { pick, tell } from "../ui/dialogs";
import { type Services, subjectOf } from "./subject";

interface Hit extends Behind {
  uri: vscode.Uri;
}

interface Search {
  /** Best first. */
  hits: Hit[];
  isComplete: boolean;
  /** Whether some files belong to another context, and were left out. */
  isShared: boolean;
}

const MAX_FILES = 20_000;
const MAX_CONCURRENT_READS = 32;

export async function openManifest(services: Services, given: unknown): Promise<void> {
  const subject = await subjectOf(services, given);
  const progress = { location: { viewId: "undrift.status" } };
  const found = await vscode.window.withProgress(progress, () => search(services, subject));
  const { hits } = found;
  const best = hits.filter(({ rank }) => rank === hits[0]?.rank);
  const [only, second] = best;
  if (!only) return sayMissing(services, subject, found);

  const choices = best.map((hit) => ({
    label: `${vscode.workspace.asRelativePath(hit.uri)}:${hit.line + 1}`,
    value: hit,
  }));
  const { uri, line } = second
    ? await pick(`Several files describe ${describeRef(subject.object)}`, choices)
    : only;
  await vscode.window.showTextDocument(uri, { selection: new vscode.Range(line, 0, line, 0) });
}

function sayMissing({ connection }: Services, subject: Subject, { isComplete, isShared }: Search): void {
  const { object, context } = subject;
  const parent = connection
    .outlookOf(context)
    ?.view?.status.findingsOn(object)
    .find((finding) => finding.parent)?.parent;
  const where = isComplete ? "this workspace" : `the first ${MAX_FILES} files of this workspace`;
  const origin = parent ? ` It comes from ${describeRef(parent)}.` : "";
  const among = isShared ? ` among the files of ${context}` : "";
  const message = `There is no manifest for ${describeRef(object)}${among} in ${where}.${origin}`;
  void tell("information", message, "Explain", ...(parent ? ["Open Source"] : [])).then(async (button) => {
    if (button === "Explain") await vscode.commands.executeCommand("undrift.explain", subject);
    else if (button)
      await vscode.commands.executeCommand("undrift.openManifest", { ...subject, object: parent });
  });
}

/** Searches on demand, so that there is no index to go stale. */
async function search(
  { connection, documents }: Services,
  { object, context, features = [] }: Subject,
): Promise<Search> {
  const findings = connection.outlookOf(context)?.view?.status.findingsOn(object);
  const wanted = { object, origin: findings?.find(({ origin }) => origin)?.origin, feature: features[0] };
  const all = await vscode.workspace.findFiles(
    "**/*.{yaml,yml,json}",
    "**/{node_modules,.git}/**",
    MAX_FILES,
  );
  const files = all.filter((file) => connection.contexts.of(file) === context);
  await documents.loadLayout();
  const hits = (
    await pLimit(MAX_CONCURRENT_READS).map(files, (uri) => hitsIn(uri, wanted, documents))
  ).flat();
  return {
    hits: hits.sort((a, b) => a.rank - b.rank || a.uri.path.localeCompare(b.uri.path)),
    isComplete: all.length < MAX_FILES,
    isShared: files.length < all.length,
  };
}

async function hitsIn(uri: vscode.Uri, wanted: Wanted, documents: Documents): Promise<Hit[]> {
  // A file that has gone or cannot be read holds no manifest to open.
  const text = await textOf(uri).catch(() => "");
  if (!mayStandBehind(text, wanted)) return [];
  const { manifests } = parseManifests(text, MAX_EDITOR_BYTES);
  return placesBehind(wanted, manifests, documents.placementOf(uri)).map((place) => ({ ...place, uri }));
}

async function textOf(uri: vscode.Uri): Promise<string> {
  const open = vscode.workspace.textDocuments.find((document) => document.uri.toString() === uri.toString());
  if (open) return open.getText();
  const { size } = await vscode.workspace.fs.stat(uri);
  return size > MAX_EDITOR_BYTES ? "" : decodeText(await vscode.workspace.fs.readFile(uri));
}
