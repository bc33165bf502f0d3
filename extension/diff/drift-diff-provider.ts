import * as v from "valibot";
import * as vscode from "vscode";
import { describeFailure } from "../../shared/client/cluster/failures";
import { describeRef, type KubeObject, type ObjectRef, qualifiedName } from "../../shared/kube/objects";
import { isSameObject } from "../../shared/protocol/finding-index";
import type { Finding } from "../../shared/protocol/findings";
import type { Connection } from "../connection/connection";
import { type Documents, MANIFEST_FILES } from "../documents/documents";
import type { ManifestState } from "../documents/manifest-state";
import { Subject } from "../documents/subjects";
import { pick, report, tell } from "../ui/dialogs";
import { escapeMarkup } from "../ui/escape";
import { type Comparison, manifestAgainstLive, mirrorAgainstSource, podsAgainstSpec } from "./comparisons";
import { driftsOf } from "./drifts";

const SCHEME = "undrift-drift";

/** A lens on a difference between manifest and cluster says which manifest. */
const Given = v.object({
  ...Subject.entries,
  manifest: v.optional(v.object({ uri: v.string(), line: v.number() })),
});

/** One comparison that could be shown. */
interface Offer {
  object: ObjectRef;
  /** `mirror ↔ source`: the left side, then the right. */
  sides: [actual: string, wanted: string];
  hasDrift: boolean;
  compare(): Promise<Comparison>;
}

interface Aim {
  context: string | undefined;
  objects: readonly ObjectRef[];
  reading?: ManifestState;
}

/** Show Drift. Each side of a diff is a read-only document that holds what was read at that moment. */
export class DriftView implements vscode.TextDocumentContentProvider, vscode.Disposable {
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

  /** For a Subject, else for the manifest at the cursor. */
  async show(given: unknown): Promise<void> {
    let place = "the cluster";
    try {
      const aim = await this.#aimOf(given);
      const view = this.#connection.outlookOf(aim.context)?.view;
      if (!view) throw new Error("Undrift is not connected. Run Undrift: Connect first.");
      place = view.place;
      const findings = aim.objects.flatMap((object) => view.status.findingsOn(object));
      const drifts = new Set(findings.flatMap((finding) => driftsOf(finding, view.status)));
      const atRest = findings.filter(
        (finding) => finding.feature === "reflect" && finding.parent && !drifts.has(finding),
      );
      await this.#offer(aim, place, [
        ...this.#ofManifest(aim, place),
        ...[...drifts, ...atRest].map((finding) => this.#ofFinding(finding, drifts.has(finding), aim)),
      ]);
    } catch (error) {
      report(error instanceof vscode.CancellationError ? error : describeFailure(error, place));
    }
  }

  dispose(): void {
    vscode.Disposable.from(this.#changed, ...this.#subscriptions).dispose();
  }

  async #aimOf(given: unknown): Promise<Aim> {
    const documents = this.#documents;
    const parsed = v.safeParse(Given, given);
    if (parsed.success) {
      const { object, manifest } = parsed.output;
      // The active context may change while a picker is open.
      const context = parsed.output.context ?? this.#connection.outlook?.context;
      if (!manifest) return { context, objects: [object], reading: this.#openReadingOf(object, context) };
      const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(manifest.uri));
      return {
        context: documents.outlookFor(document)?.context ?? context,
        objects: [],
        reading: documents.readAt(document, manifest.line),
      };
    }
    const editor = vscode.window.activeTextEditor;
    const reading =
      editor &&
      vscode.languages.match(MANIFEST_FILES, editor.document) &&
      documents.readAt(editor.document, editor.selection.active.line);
    if (!reading) throw new Error("Put the cursor in a manifest, or use Show Drift on a lens or a row.");
    const outlook = documents.outlookFor(editor.document);
    if (!outlook) throw new Error("Undrift is not connected. Run Undrift: Connect first.");
    const objects = [
      ...(reading.target ? [reading.target] : []),
      ...reading.landings.flatMap((landing) => landing.objects),
    ];
    return { context: outlook.context, objects, reading };
  }

  #openReadingOf(object: ObjectRef, context: string | undefined): ManifestState | undefined {
    const wanted = this.#connection.outlookOf(context)?.context;
    return vscode.window.visibleTextEditors
      .map(({ document }) => document)
      .filter((document) => vscode.languages.match(MANIFEST_FILES, document))
      .filter((document) => this.#documents.outlookFor(document)?.context === wanted)
      .flatMap((document) => this.#documents.read(document))
      .find(({ target }) => isSameObject(target, object));
  }

  #ofManifest({ reading, context }: Aim, place: string): Offer[] {
    const object = reading?.target;
    if (!object) return [];
    const compare = async (): Promise<Comparison> => {
      if (!reading.manifest.sound) throw new Error("The manifest is not valid YAML yet.");
      // A refusal may have been lifted, and the lens should say so too.
      this.#documents.live.refresh();
      return manifestAgainstLive(
        reading.manifest,
        await this.#require(object, context),
        !reading.isRewritten,
      );
    };
    return [{ object, sides: [place, "manifest"], hasDrift: reading.differences.length > 0, compare }];
  }

  #ofFinding(finding: Finding, hasDrift: boolean, { context }: Aim): Offer {
    const { object, parent } = finding;
    if (!parent)
      return { object, sides: ["pods", "spec"], hasDrift, compare: async () => podsAgainstSpec(finding) };
    const compare = async (): Promise<Comparison> => {
      const [mirror, source] = await Promise.all([
        this.#read(object, context),
        this.#require(parent, context),
      ]);
      return mirrorAgainstSource(mirror, source, finding);
    };
    return { object, sides: ["mirror", `source ${qualifiedName(parent)}`], hasDrift, compare };
  }

  async #offer(
    { context, objects: [object], reading }: Aim,
    place: string,
    all: readonly Offer[],
  ): Promise<void> {
    const offers = all.some(({ hasDrift }) => hasDrift) ? all.filter(({ hasDrift }) => hasDrift) : all;
    const [only, second] = offers;
    if (!only) {
      const message =
        object && !reading
          ? `The agent has found no field that differs in ${describeRef(object)}. To compare its manifest, open that first.`
          : `This manifest does not name one object in ${place}, so there is nothing to compare it with.`;
      return void tell("information", message);
    }
    const choices = offers.map((offer) => ({
      label: describeRef(offer.object),
      description: offer.sides.join(" ↔ "),
      value: offer,
    }));
    const offer = second ? await pick("Choose what to compare", choices) : only;
    const { actual, wanted } = await offer.compare();
    const [left, right] = [actual, wanted].map((text, side) => {
      const query = JSON.stringify({
        context,
        object: offer.object,
        side: offer.sides[side],
        left: side === 0,
        against: offer.sides[1],
      });
      const uri = vscode.Uri.from({
        scheme: SCHEME,
        path: `/${offer.object.kind} ${offer.object.name}.yaml`,
        query,
      });
      this.#texts.set(uri.toString(), text);
      this.#changed.fire(uri);
      return uri;
    });
    const title = escapeMarkup(`${describeRef(offer.object)}: ${offer.sides.join(" ↔ ")}`);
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
