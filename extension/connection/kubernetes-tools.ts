import * as vscode from "vscode";

const EXTENSION_ID = "ms-kubernetes-tools.vscode-kubernetes-tools";

/** The part of its `configuration` API, version `v1_1`, that is used here. */
interface ConfigurationApi {
  getKubeconfigPath(): { pathType: "host"; hostPath: string } | { pathType: "wsl" };
  onDidChangeKubeconfigPath: vscode.Event<unknown>;
  onDidChangeContext: vscode.Event<string | null>;
}

interface ApiBroker {
  get?(component: "configuration", version: "v1_1"): { available: boolean; api?: ConfigurationApi };
}

/**
 * The kubeconfig and context of the Kubernetes Tools extension. This never activates it, because it would
 * start kubectl.
 */
export class KubernetesTools implements vscode.Disposable {
  /** Its API has no getter for the context. Until it reports a change, the kubeconfig must be read. */
  context: string | undefined;
  /** Undefined unless the extension is active. A kubeconfig inside WSL cannot be read, and counts as none. */
  kubeconfig: string | undefined;
  readonly #onChange: () => void;
  #subscription: vscode.Disposable | undefined;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  /** VS Code has no event for another extension's activation, so this is called now and then. */
  refresh(): void {
    const extension = vscode.extensions.getExtension<ApiBroker | undefined>(EXTENSION_ID);
    if (Boolean(extension?.isActive) === Boolean(this.#subscription)) return;
    this.dispose();
    const result = extension?.isActive ? extension.exports?.get?.("configuration", "v1_1") : undefined;
    const api = result?.available ? result.api : undefined;
    this.#subscription =
      api &&
      vscode.Disposable.from(
        api.onDidChangeKubeconfigPath(() => this.#update(pathIn(api), undefined)),
        api.onDidChangeContext((context) => this.#update(pathIn(api), context ?? undefined)),
      );
    this.#update(api && pathIn(api), undefined);
  }

  dispose(): void {
    this.#subscription?.dispose();
  }

  #update(kubeconfig: string | undefined, context: string | undefined): void {
    if (kubeconfig === this.kubeconfig && context === this.context) return;
    this.kubeconfig = kubeconfig;
    this.context = context;
    this.#onChange();
  }
}

function pathIn(api: ConfigurationApi): string | undefined {
  const path = api.getKubeconfigPath();
  return path.pathType === "host" ? path.hostPath : undefined;
}
