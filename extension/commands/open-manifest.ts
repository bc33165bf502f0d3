import pLimit from "p-limit";
import * as vscode from "vscode";
import { describeRef } from "../../shared/kube/objects";
import {
  findManifestLocations,
  type ManifestLocation,
  type ManifestQuery,
  mayContainManifest,
} from "../../shared/manifests/match/find-manifest";
import { parseManifests } from "../../shared/manifests/parse/parse";
import { decodeText } from "../../shared/util/decode";
import { type Documents, MAX_EDITOR_BYTES } from "../documents/documents";
import type { ObjectArgument } from "../documents/object-argument";
import { pick, showMessage } from "../ui/dialogs";
import type { CommandContext } from "./command-context";
import { subjectOf } from "./command-target";

interface FileLocation extends ManifestLocation {
  uri: vscode.Uri;
}

interface ManifestSearchResult {
  /** Best first. */
  locations: FileLocation[];
  isComplete: boolean;
  /** Whether some files belong to another context, and were left out. */
  hasOtherContexts: boolean;
}

const MAX_FILES = 20_000;
const MAX_CONCURRENT_READS = 32;

export async function openManifest(
  ctx: CommandContext,
  arg: unknown,
): Promise<vscode.TextEditor | undefined> {
  const subject = await subjectOf(ctx, arg);
  const progress = { location: { viewId: "undrift.status" } };
  const found = await vscode.window.withProgress(progress, () => search(ctx, subject));
  const { locations } = found;
  const best = locations.filter(({ rank }) => rank === locations[0]?.rank);
  const [only, second] = best;
  if (!only) return void showNotFound(ctx, subject, found);

  const items = best.map((location) => ({
    label: `${vscode.workspace.asRelativePath(location.uri)}:${location.line + 1}`,
    value: location,
  }));
  const { uri, line } = second
    ? await pick(`Several files describe ${describeRef(subject.object)}`, items)
    : only;
  return vscode.window.showTextDocument(uri, { selection: new vscode.Range(line, 0, line, 0) });
}

function showNotFound(
  { connection }: CommandContext,
  subject: ObjectArgument,
  { isComplete, hasOtherContexts }: ManifestSearchResult,
): void {
  const { object, context } = subject;
  const parent = connection
    .stateOf(context)
    ?.view?.status.findingsOn(object)
    .find((finding) => finding.parent)?.parent;
  const where = isComplete ? "this workspace" : `the first ${MAX_FILES} files of this workspace`;
  const origin = parent ? ` It comes from ${describeRef(parent)}.` : "";
  const among = hasOtherContexts ? ` among the files of ${context}` : "";
  const message = `There is no manifest for ${describeRef(object)}${among} in ${where}.${origin}`;
  void showMessage("information", message, "Explain", ...(parent ? ["Open Source"] : [])).then(
    async (button) => {
      if (button === "Explain") await vscode.commands.executeCommand("undrift.explain", subject);
      else if (button)
        await vscode.commands.executeCommand("undrift.openManifest", { ...subject, object: parent });
    },
  );
}

/** Searches on demand, so that there is no index to go stale. */
async function search(
  { connection, documents }: CommandContext,
  { object, context, features = [] }: ObjectArgument,
): Promise<ManifestSearchResult> {
  const findings = connection.stateOf(context)?.view?.status.findingsOn(object);
  const query = { object, origin: findings?.find(({ origin }) => origin)?.origin, feature: features[0] };
  const all = await vscode.workspace.findFiles(
    "**/*.{yaml,yml,json}",
    "**/{node_modules,.git}/**",
    MAX_FILES,
  );
  const files = all.filter((file) => connection.contexts.of(file) === context);
  await documents.loadLayout();
  const locations = (
    await pLimit(MAX_CONCURRENT_READS).map(files, (uri) => locationsIn(uri, query, documents))
  ).flat();
  return {
    locations: locations.sort((a, b) => a.rank - b.rank || a.uri.path.localeCompare(b.uri.path)),
    isComplete: all.length < MAX_FILES,
    hasOtherContexts: files.length < all.length,
  };
}

async function locationsIn(
  uri: vscode.Uri,
  query: ManifestQuery,
  documents: Documents,
): Promise<FileLocation[]> {
  // A file that has gone or cannot be read holds no manifest to open.
  const text = await textOf(uri).catch(() => "");
  if (!mayContainManifest(text, query)) return [];
  const { manifests } = parseManifests(text, MAX_EDITOR_BYTES);
  return findManifestLocations(query, manifests, documents.placementOf(uri)).map((location) => ({
    ...location,
    uri,
  }));
}

async function textOf(uri: vscode.Uri): Promise<string> {
  const open = vscode.workspace.textDocuments.find((document) => document.uri.toString() === uri.toString());
  if (open) return open.getText();
  const { size } = await vscode.workspace.fs.stat(uri);
  return size > MAX_EDITOR_BYTES ? "" : decodeText(await vscode.workspace.fs.readFile(uri));
}
