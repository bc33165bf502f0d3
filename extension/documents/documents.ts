import * as vscode from "vscode";
import type { Cluster } from "../../shared/client/cluster/cluster";
import type { ObjectRef } from "../../shared/kube/objects";
import { diagnose } from "../../shared/manifests/lint/lint";
import { keyWithoutNamespace } from "../../shared/manifests/match/match";
import { type ParseCache, parseManifests } from "../../shared/manifests/parse/parse";
import type { TextSpan } from "../../shared/manifests/parse/source-text";
import type { Placement } from "../../shared/manifests/render/layout";
import type { Connection } from "../connection/connection";
import type { ConnectionState } from "../connection/connection-state";
import { LiveObjects } from "./live-objects";
import { type ManifestState, manifestStatesOf, type ParsedDocument } from "./manifest-state";
import { WorkspaceLayout } from "./workspace-layout";

/** These schemes exclude the old side of a diff, to which the cluster's state does not apply. */
export const MANIFEST_FILES: vscode.DocumentFilter[] = ["yaml", "json", "helm"].flatMap((language) =>
  ["file", "untitled", "vscode-vfs"].map((scheme) => ({ language, scheme })),
);

/** Lower than the CLI's limit, since a file is parsed again as it is typed in. */
export const MAX_EDITOR_BYTES = 2 * 2 ** 20;

/** Limits the redraws for an object that changes often to a few a second. */
const REDRAW_DELAY_MS = 200;

/** The open documents as manifests. Each version is parsed once, for all the views. */
export class Documents implements vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<void>();
  readonly onDidChangeManifestStates = this.#changed.event;
  readonly #parsed = new WeakMap<
    vscode.TextDocument,
    ParsedDocument & { version: number; memory: ParseCache }
  >();
  readonly live = new LiveObjects(() => this.#notifySoon());
  readonly #layout = new WorkspaceLayout(() => this.#changed.fire());
  readonly #connection: Connection;
  readonly #state: vscode.Memento;
  readonly #subscription: vscode.Disposable;
  #notifyTimer: NodeJS.Timeout | undefined;

  constructor(connection: Connection, workspaceState: vscode.Memento) {
    this.#connection = connection;
    this.#state = workspaceState;
    this.#subscription = connection.onDidChange(() => this.#changed.fire());
  }

  connectionStateFor(document: vscode.TextDocument): ConnectionState {
    return this.#connection.stateFor(document.uri);
  }

  /** Undefined unless the document's connection is live, so that no stale live object is shown. */
  clusterFor(document: vscode.TextDocument): Cluster | undefined {
    const connectionState = this.connectionStateFor(document);
    return connectionState?.view?.live
      ? this.#connection.sessionOf(connectionState.context)?.cluster
      : undefined;
  }

  /** How a file is applied, as far as the workspace has been read. */
  placementOf(uri: vscode.Uri): Placement {
    return this.#layout.placementOf(uri);
  }

  /** Resolves once `placementOf` knows the whole workspace. */
  loadLayout(): Promise<void> {
    return this.#layout.load();
  }

  parse(document: vscode.TextDocument): ParsedDocument {
    const known = this.#parsed.get(document);
    if (known?.version === document.version) return known;
    const memory: ParseCache = known?.memory ?? new Map();
    const file = parseManifests(document.getText(), MAX_EDITOR_BYTES, memory);
    const parsed = {
      version: document.version,
      memory,
      manifests: file.manifests,
      diagnostics: diagnose(file),
    };
    this.#parsed.set(document, parsed);
    return parsed;
  }

  manifestStates(document: vscode.TextDocument): ManifestState[] {
    const parsed = this.parse(document);
    const connectionState = this.connectionStateFor(document);
    const isMatched = connectionState?.view && parsed.manifests.length > 0;
    const cluster = this.clusterFor(document);
    return manifestStatesOf(
      parsed,
      connectionState,
      (written) => this.#state.get(this.#choiceKey(document, written)),
      isMatched ? this.placementOf(document.uri) : undefined,
      (object) => cluster && this.live.stateOf({ cluster, object }),
    );
  }

  /** The manifest that holds the line, or the nearest one above it. */
  manifestStateAt(document: vscode.TextDocument, line: number): ManifestState | undefined {
    const states = this.manifestStates(document);
    return states.findLast(({ manifest }) => manifest.span.start.line <= line) ?? states[0];
  }

  /** Remembers which of several objects with the same name a manifest means, in this context. */
  async choose(document: vscode.TextDocument, object: ObjectRef, instead?: ObjectRef): Promise<void> {
    if (instead) await this.#state.update(this.#choiceKey(document, instead), undefined);
    await this.#state.update(this.#choiceKey(document, object), object.namespace ?? "");
    this.#changed.fire();
  }

  dispose(): void {
    clearTimeout(this.#notifyTimer);
    this.#subscription.dispose();
    this.#layout.dispose();
    this.#changed.dispose();
  }

  #notifySoon(): void {
    this.#notifyTimer ??= setTimeout(() => {
      this.#notifyTimer = undefined;
      this.#changed.fire();
    }, REDRAW_DELAY_MS);
  }

  #choiceKey(document: vscode.TextDocument, ref: ObjectRef): string {
    return JSON.stringify([
      "match",
      this.connectionStateFor(document)?.context,
      document.uri.toString(),
      keyWithoutNamespace(ref),
    ]);
  }
}

export function toRange({ start, end }: TextSpan): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}
