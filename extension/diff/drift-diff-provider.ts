import * as v from "valibot";
import * as vscode from "vscode";
import { describeFailure } from "../../shared/client/cluster/failures";
import { displayFinding } from "../../shared/client/status/display";
import type { StatusView } from "../../shared/client/status/status-view";
import {
  describeRef,
  isSameObject,
  type KubeObject,
  type ObjectRef,
  qualifiedName,
} from "../../shared/kube/objects";
import type { Finding } from "../../shared/protocol/findings";
import type { Connection } from "../connection/connection";
import { type Documents, MANIFEST_FILES } from "../documents/documents";
import type { ManifestState } from "../documents/manifest-state";
import { ObjectArgument } from "../documents/object-argument";
import { pick, showError, showMessage } from "../ui/dialogs";
import { escapeMarkup } from "../ui/escape";
import { type DiffSides, manifestAgainstLive, mirrorAgainstSource, podsAgainstSpec } from "./comparisons";
import { driftsOf, explainNoDrift } from "./drifts";

const SCHEME = "undrift-drift";

/** `manifest` is set by the lens on a difference between a manifest and its live object. */
const ShowDriftArgument = v.object({
  ...ObjectArgument.entries,
  manifest: v.optional(v.object({ uri: v.string(), line: v.number() })),
});

/** One comparison that could be shown. */
interface DiffChoice {
  object: ObjectRef;
  /** `mirror ↔ source`: the left side, then the right. */
  sides: [actual: string, wanted: string];
  hasDrift: boolean;
  compare(): Promise<DiffSides>;
}

interface DiffTarget {
  context: string | undefined;
  objects: readonly ObjectRef[];
  manifestState?: ManifestState;
}

/** Implements Show Drift. Each side of a diff is a read-only document with what was read at that moment. */
export class DriftDiffProvider implements vscode.TextDocumentContentProvider, vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.#changed.event;
  readonly #texts = new Map<string, string>();
  readonly #connection: Connection;
  readonly #documents: Documents;
  readonly #subscriptions: vscode.Disposable[];

  constructor(connection: Connection, documents: Documents) {
    this.#connection = connection;
    this.#documents = documents;
    this.#subscriptions = [
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => this.#texts.delete(uri.toString())),
    ];
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.#texts.get(uri.toString()) ?? "# Run Undrift: Show Drift again to compare afresh.\n";
  }

  /** Compares the object in the argument, or else the manifest at the cursor. */
  async show(argument: unknown): Promise<void> {
    let place = "the cluster";
    try {
      const target = await this.#targetOf(argument);
      const view = this.#connection.stateOf(target.context)?.view;
      if (!view) throw new Error("Undrift is not connected. Run Undrift: Connect first.");
      place = view.place;
      const findings = target.objects.flatMap((object) => view.status.findingsOn(object));
      const drifts = new Set(findings.flatMap((finding) => driftsOf(finding, view.status)));
      const mirrorsInSync = findings.filter(
        (finding) => finding.feature === "reflect" && finding.parent && !drifts.has(finding),
      );
      await this.#open(target, view, [
        ...this.#manifestChoices(target, place),
        ...[...drifts, ...mirrorsInSync].map((finding) =>
          this.#findingChoice(finding, drifts.has(finding), target, view),
        ),
      ]);
    } catch (error) {
      showError(error instanceof vscode.CancellationError ? error : describeFailure(error, place));
    }
  }

  dispose(): void {
    vscode.Disposable.from(this.#changed, ...this.#subscriptions).dispose();
  }

  async #targetOf(argument: unknown): Promise<DiffTarget> {
    const documents = this.#documents;
    const parsed = v.safeParse(ShowDriftArgument, argument);
    if (parsed.success) {
      const { object, manifest } = parsed.output;
      // The active context may change while a picker is open.
      const context = parsed.output.context ?? this.#connection.state?.context;
      if (!manifest)
        return { context, objects: [object], manifestState: this.#visibleManifestOf(object, context) };
      const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(manifest.uri));
      return {
        context: documents.connectionStateFor(document)?.context ?? context,
        objects: [],
        manifestState: documents.manifestStateAt(document, manifest.line),
      };
    }
    const editor = vscode.window.activeTextEditor;
    const manifestState =
      editor &&
      vscode.languages.match(MANIFEST_FILES, editor.document) &&
      documents.manifestStateAt(editor.document, editor.selection.active.line);
    if (!manifestState)
      throw new Error("Put the cursor in a manifest, or use Show Drift on a lens or a row.");
    const connectionState = documents.connectionStateFor(editor.document);
    if (!connectionState) throw new Error("Undrift is not connected. Run Undrift: Connect first.");
    const objects = [
      ...(manifestState.target ? [manifestState.target] : []),
      ...manifestState.annotationTargets.flatMap((block) => block.objects),
    ];
    return { context: connectionState.context, objects, manifestState };
  }

  #visibleManifestOf(object: ObjectRef, context: string | undefined): ManifestState | undefined {
    const wanted = this.#connection.stateOf(context)?.context;
    return vscode.window.visibleTextEditors
      .map(({ document }) => document)
      .filter((document) => vscode.languages.match(MANIFEST_FILES, document))
      .filter((document) => this.#documents.connectionStateFor(document)?.context === wanted)
      .flatMap((document) => this.#documents.manifestStates(document))
      .find(({ target }) => isSameObject(target, object));
  }

  #manifestChoices({ manifestState, context }: DiffTarget, place: string): DiffChoice[] {
    const object = manifestState?.target;
    if (!object) return [];
    const compare = async (): Promise<DiffSides> => {
      if (!manifestState.manifest.isValid) throw new Error("The manifest is not valid YAML yet.");
      // The user may have gained the right to read it, in which case the lens must be updated too.
      this.#documents.live.refresh();
      return manifestAgainstLive(
        manifestState.manifest,
        await this.#require(object, context),
        !manifestState.isRewritten,
      );
    };
    return [{ object, sides: [place, "manifest"], hasDrift: manifestState.differences.length > 0, compare }];
  }

  #findingChoice(finding: Finding, hasDrift: boolean, { context }: DiffTarget, view: StatusView): DiffChoice {
    const { object, parent } = finding;
    if (!parent)
      return {
        object,
        sides: ["pods", "spec"],
        hasDrift,
        compare: async () => podsAgainstSpec(finding, displayFinding(finding, view).caveat),
      };
    const compare = async (): Promise<DiffSides> => {
      const [mirror, source] = await Promise.all([
        this.#read(object, context),
        this.#require(parent, context),
      ]);
      return mirrorAgainstSource(mirror, source, finding);
    };
    return { object, sides: ["mirror", `source ${qualifiedName(parent)}`], hasDrift, compare };
  }

  async #open(
    { context, objects: [object], manifestState }: DiffTarget,
    view: StatusView,
    all: readonly DiffChoice[],
  ): Promise<void> {
    const candidates = all.some(({ hasDrift }) => hasDrift) ? all.filter(({ hasDrift }) => hasDrift) : all;
    const [only, second] = candidates;
    if (!only) {
      const message =
        object && !manifestState
          ? `${explainNoDrift(object, view)} To compare its manifest, open that first.`
          : `This manifest does not name one object in ${view.place}, so there is nothing to compare it with.`;
      return void showMessage("information", message);
    }
    const choices = candidates.map((choice) => ({
      label: describeRef(choice.object),
      description: choice.sides.join(" ↔ "),
      value: choice,
    }));
    const choice = second ? await pick("Choose what to compare", choices) : only;
    const { actual, wanted } = await choice.compare();
    const [left, right] = [actual, wanted].map((text, side) => {
      const query = JSON.stringify({
        context,
        object: choice.object,
        side: choice.sides[side],
        left: side === 0,
        against: choice.sides[1],
      });
      const uri = vscode.Uri.from({
        scheme: SCHEME,
        path: `/${choice.object.kind} ${choice.object.name}.yaml`,
        query,
      });
      this.#texts.set(uri.toString(), text);
      this.#changed.fire(uri);
      return uri;
    });
    const title = escapeMarkup(`${describeRef(choice.object)}: ${choice.sides.join(" ↔ ")}`);
    await vscode.commands.executeCommand("vscode.diff", left, right, title, { preview: true });
  }

  async #read(object: ObjectRef, context: string | undefined): Promise<KubeObject | undefined> {
    const session = this.#connection.sessionOf(context);
    if (!session) throw new Error("Undrift is not connected. Run Undrift: Connect first.");
    const { readObject } = await import("../../shared/client/cluster/live-object");
    return readObject(session.cluster, object);
  }

  async #require(object: ObjectRef, context: string | undefined): Promise<KubeObject> {
    const live = await this.#read(object, context);
    if (live) return live;
    const why = object.namespace
      ? ""
      : " If its kind has namespaces, the manifest or an overlay must name one.";
    throw new Error(`${describeRef(object)} was not found in ${context ?? "the cluster"}.${why}`);
  }
}
