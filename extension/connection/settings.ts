import { homedir } from "node:os";
import * as vscode from "vscode";
import { DEFAULT_AGENT_NAMESPACE } from "../../shared/protocol/endpoint";
import { expandPaths, type LoginRisk } from "./kubeconfig";
import { type PathRule, readRules } from "./path-rules";

interface StoredContext {
  context: string;
  /**
   * Kubernetes Tools' kubeconfig, if the context was picked from it. In another file, the name may mean
   * another cluster.
   */
  kubeconfig?: string;
  /** `undrift.kubeconfig` and `undrift.context` when this was stored. A change to either overrides it. */
  settings: string;
}

/** The user's settings, and what they have chosen in this workspace. */
export class ExtensionSettings {
  readonly #state: vscode.Memento;

  constructor(workspaceState: vscode.Memento) {
    this.#state = workspaceState;
  }

  get autoConnect(): boolean {
    return configuration().get("autoConnect") === true;
  }

  get agentNamespace(): string {
    return textSetting("agentNamespace") || DEFAULT_AGENT_NAMESPACE;
  }

  /**
   * An invalid entry is kept so that it is refused later. Dropping it could leave the list empty, and
   * observing would then read every namespace.
   */
  get namespaces(): string[] {
    return [configuration().get("namespaces") ?? []].flat().map(String);
  }

  get kubeconfig(): string | undefined {
    return (
      expandPaths(textSetting("kubeconfig"), homedir(), firstFolder()) ?? this.#stored("pin")?.kubeconfig
    );
  }

  /** The context that the user chose for the workspace, with Connect or a setting. */
  get context(): string | undefined {
    return this.#stored("pin")?.context ?? (textSetting("context") || undefined);
  }

  /** The kubeconfig's current context at the first connect. */
  get firstContext(): string | undefined {
    return this.#stored("first")?.context;
  }

  get hasNoClusterSetting(): boolean {
    return !textSetting("kubeconfig") && !textSetting("context");
  }

  async pin(context: string | undefined, kubeconfig: string | undefined): Promise<void> {
    const pin: StoredContext | undefined = context
      ? { context, kubeconfig, settings: clusterSettings() }
      : undefined;
    await this.#state.update("pin", pin);
  }

  /** Stores `firstContext`, so that a later `kubectl config use-context` does not move this workspace. */
  async rememberFirst(context: string): Promise<void> {
    await this.#state.update("first", { context, settings: clusterSettings() } satisfies StoredContext);
  }

  rulesIn(folder: vscode.Uri): PathRule[] {
    return readRules(configuration(folder).get("contexts"));
  }

  /**
   * Whether to ask before a login. People trust workspaces readily, so trust alone is not enough to run a
   * login from a kubeconfig that the workspace supplies.
   */
  needsConsent({ fingerprint }: LoginRisk): boolean {
    return isKubeconfigFromWorkspace() && !this.#consents.includes(fingerprint);
  }

  async consent({ fingerprint }: LoginRisk): Promise<void> {
    await this.#state.update("consents", [...this.#consents, fingerprint]);
  }

  get #consents(): string[] {
    return this.#state.get("consents", []);
  }

  #stored(key: "pin" | "first"): StoredContext | undefined {
    const pin = this.#state.get<StoredContext>(key);
    return pin?.settings === clusterSettings() ? pin : undefined;
  }
}

/** For the workspace, if one is open. */
export async function setAgentNamespace(namespace: string): Promise<void> {
  await configuration().update("agentNamespace", namespace, firstFolder() === undefined);
}

/** Writes one entry of `undrift.contexts` in a folder's own settings. No context removes it. */
export async function setRule(
  folder: vscode.Uri,
  pattern: string,
  context: string | undefined,
): Promise<void> {
  const rules = { ...ownRules(folder), [pattern]: context };
  const value = Object.values(rules).some((name) => name !== undefined) ? rules : undefined;
  await configuration(folder).update("contexts", value, vscode.ConfigurationTarget.WorkspaceFolder);
}

export function ownRules(folder: vscode.Uri): Record<string, unknown> {
  return configuration(folder).inspect<Record<string, unknown>>("contexts")?.workspaceFolderValue ?? {};
}

function isKubeconfigFromWorkspace(): boolean {
  const setting = textSetting("kubeconfig");
  if (!setting) return Boolean(vscode.workspace.getConfiguration().inspect("vs-kubernetes")?.workspaceValue);
  // A relative path in the user's own settings also points into the workspace.
  const isRelative = expandPaths(setting, homedir(), firstFolder()) !== expandPaths(setting, homedir());
  return isRelative || Boolean(configuration().inspect("kubeconfig")?.workspaceValue);
}

function firstFolder(): string | undefined {
  return vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
}

function configuration(folder?: vscode.Uri): vscode.WorkspaceConfiguration {
  return vscode.workspace.getConfiguration("undrift", folder);
}

function textSetting(name: string): string {
  const value = configuration().get(name);
  return typeof value === "string" ? value.trim() : "";
}

function clusterSettings(): string {
  return JSON.stringify([textSetting("kubeconfig"), textSetting("context")]);
}
