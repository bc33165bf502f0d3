import type { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import * as vscode from "vscode";
import { confirm, report } from "../ui/dialogs";
import { ConnectionAttempt } from "./connection-attempt";
import { type ConnectionState, unopened } from "./connection-state";
import { Contexts } from "./contexts";
import { type Hazard, hazardOf } from "./kubeconfig";
import type { Cluster, Session } from "./session";
import type { Settings } from "./settings";
import { type Pace, Pacer } from "./throttler";

/** A lens answers for one object, so it hears at once. A burst of deltas still becomes a few redraws. */
const LENS_PACE: Pace = { leastMs: 25, restFactor: 3 };
/** An overview looks at every finding, and may take a twentieth of the time. */
const OVERVIEW_PACE: Pace = { leastMs: 100, restFactor: 19 };
const AGE_TICK_MS = 5000;

/** Stands for the workspace's own context, whichever that is. */
const HOME = Symbol("home");

/** Owns the sessions, one for each context in use, and tells the views when there is something new to show. */
export class Connection implements vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.#changed.event;
  readonly contexts: Contexts;
  readonly #settings: Settings;
  readonly #slots = new Map<string, ConnectionAttempt>();
  /** What the user has connected to, and so wants again after a change of settings. */
  readonly #wanted = new Set<string | typeof HOME>();
  /** The contexts that the user has agreed to observe, each with the server that it named then. */
  readonly #observed = new Map<string, string>();
  readonly #agentProgram: string;
  readonly #announcer = new Pacer(() => this.#announce(), LENS_PACE);
  /** The settings that the slots were opened under. */
  #source = "";
  #hasSoughtHome = false;
  #contextKeys = "";
  #ageTick: NodeJS.Timeout | undefined;
  readonly #startUp: NodeJS.Timeout;

  constructor(settings: Settings, agentProgram: string) {
    this.#agentProgram = agentProgram;
    this.#settings = settings;
    this.contexts = new Contexts(settings);
    this.contexts.onDidChange(() => this.#review());
    // Activation does not wait for a kubeconfig, let alone a cluster.
    this.#startUp = setTimeout(() => this.#review());
  }

  /** Of the active file's context. Undefined unless it is connected or trying to be. */
  get session(): Session | undefined {
    return this.sessionOf(undefined);
  }

  /** Those that are connected or trying to be. */
  get sessions(): Session[] {
    return [...this.#slots.values()].flatMap(({ session }) => session ?? []);
  }

  /** Of the active file's context. */
  get outlook(): ConnectionState {
    return this.outlookOf(undefined);
  }

  /** Of the context that a file belongs to. */
  outlookFor(file: vscode.Uri): ConnectionState {
    const context = this.contexts.of(file);
    return context === undefined ? undefined : this.outlookOf(context);
  }

  /** With no name, of the active file's context. A name never leads to another context. */
  outlookOf(context = this.contexts.active): ConnectionState {
    if (context === undefined) return undefined;
    return (
      this.#slots.get(context)?.outlook ?? (this.contexts.isMapped(context) ? unopened(context) : undefined)
    );
  }

  sessionOf(context = this.contexts.active): Session | undefined {
    return context === undefined ? undefined : this.#slots.get(context)?.session;
  }

  get agentNamespace(): string {
    return this.#settings.agentNamespace;
  }

  /** The user's own: those to observe, or to read Events in. */
  get namespaces(): string[] {
    return this.#settings.namespaces;
  }

  /** `onDidChange` for a view of everything. It never waits to show another context, or a link that has changed. */
  onDidChangeOverview(draw: () => void): vscode.Disposable {
    const pacer = new Pacer(draw, OVERVIEW_PACE);
    let drawnFor = "";
    const listening = this.onDidChange(() => {
      const { context, link } = this.outlook ?? {};
      const subject = JSON.stringify([context, link?.state, this.sessions.length]);
      if (subject === drawnFor) pacer.soon();
      else pacer.now();
      drawnFor = subject;
    });
    return vscode.Disposable.from(listening, pacer);
  }

  /** What the kubeconfig offers. */
  async choices(): Promise<{ names: string[]; current: string }> {
    const { readKubeConfig } = await loadClient();
    this.contexts.tools.look();
    const config = readKubeConfig(this.contexts.kubeconfig);
    return { names: [...new Set(config.contexts.map(({ name }) => name))], current: config.currentContext };
  }

  /** The workspace's context, for which the kubeconfig may have to be read. */
  async findHome(): Promise<string> {
    const { current } = await this.choices();
    if (this.contexts.home !== undefined) return this.contexts.home;
    if (!current)
      throw new Error("The kubeconfig has no current context. Run Undrift: Connect to choose one.");
    await this.contexts.settle(current);
    return current;
  }

  /** A cluster for the caller to use and close. Undefined if the user declined its login. */
  async open(context: string, closed?: AbortSignal): Promise<Cluster | undefined> {
    const { Cluster } = await loadClient();
    const oversight = { closed, allows: (config: KubeConfig) => !this.#unconsented(config) };
    const cluster = new Cluster({ kubeconfig: this.contexts.kubeconfig, context, oversight });
    return (await this.#mayLogIn(cluster)) ? cluster : undefined;
  }

  /**
   * Connects afresh, by default to the active file's context. A context that no file belongs to becomes
   * the workspace's. Undefined if the user declined, or asked for something else meanwhile.
   */
  async connect(named = this.contexts.active): Promise<Session | undefined> {
    await loadClient();
    const context = named ?? (await this.findHome());
    if (!this.#isInUse(context)) {
      const { names } = await this.choices();
      if (!names.includes(context)) throw new Error(`The kubeconfig has no context named "${context}".`);
      await this.contexts.pin(context);
    }
    this.#wanted.add(context === this.contexts.home ? HOME : context);
    const slot = this.#slots.get(context);
    // A second click must not end a login that is waiting in a browser.
    return (slot?.outlook.link.state === "connecting" ? slot : this.#start(context)).opened;
  }

  /** It lasts through a reconnect, until a disconnect or a change of the settings that it was agreed under. */
  observe(session: Session): void {
    session.observe();
    this.#observed.set(session.context, session.cluster.credentials.server.href);
  }

  /** Ends one session, or all. What was last heard stays on show, with its age. */
  disconnect(context?: string): void {
    for (const [name, slot] of this.#slots) {
      if (context !== undefined && context !== name) continue;
      slot.close();
      this.#observed.delete(name);
      this.#wanted.delete(name);
      if (name === this.contexts.home) this.#wanted.delete(HOME);
    }
    this.#announcer.now();
  }

  dispose(): void {
    for (const slot of this.#slots.values()) slot.close();
    for (const timer of [this.#startUp, this.#ageTick]) clearTimeout(timer);
    vscode.Disposable.from(this.#announcer, this.#changed, this.contexts).dispose();
  }

  /** Closes what no file needs any more, and opens what is both on show and wanted. */
  #review(): void {
    this.contexts.tools.look();
    const { kubeconfig, home, shown } = this.contexts;
    const source = JSON.stringify([kubeconfig, this.agentNamespace, this.namespaces]);
    for (const [context, slot] of this.#slots) {
      if (source === this.#source && this.#isInUse(context)) continue;
      slot.close();
      this.#slots.delete(context);
      this.#observed.delete(context);
    }
    if (source !== this.#source || home !== undefined) this.#hasSoughtHome = false;
    this.#source = source;

    for (const context of [...shown].filter((one) => this.#isWanted(one))) {
      if (context === undefined) this.#seekHome();
      else if (!this.#slots.has(context)) this.#start(context);
    }
    this.#announcer.now();
  }

  #isInUse(context: string): boolean {
    return context === this.contexts.home || this.contexts.isMapped(context);
  }

  #isWanted(context: string | undefined): boolean {
    const isAskedFor =
      (context === this.contexts.home && this.#wanted.has(HOME)) || this.#wanted.has(context ?? HOME);
    return vscode.workspace.isTrusted && (isAskedFor || this.#settings.autoConnect);
  }

  /** Once, so that a missing kubeconfig is not reported at every change of editor. */
  #seekHome(): void {
    if (this.#hasSoughtHome) return;
    this.#hasSoughtHome = true;
    this.findHome().catch(report);
  }

  #start(context: string): ConnectionAttempt {
    this.#slots.get(context)?.close();
    const slot = new ConnectionAttempt(
      context,
      (closed) => this.#openSession(context, closed),
      () => this.#announcer.soon(),
    );
    this.#slots.set(context, slot);
    this.#announcer.now();
    return slot;
  }

  async #openSession(context: string, closed: AbortSignal): Promise<Session | undefined> {
    const { Session } = await loadClient();
    const cluster = closed.aborted ? undefined : await this.open(context, closed);
    if (!cluster || closed.aborted) return undefined;
    return new Session(cluster, this.agentNamespace, {
      namespaces: this.namespaces,
      agentProgram: this.#agentProgram,
      observe: this.#observed.get(context) === cluster.credentials.server.href,
    });
  }

  async #mayLogIn({ credentials, context }: Cluster): Promise<boolean> {
    const hazard = this.#unconsented(credentials.kubeConfig);
    if (!hazard) return true;
    const detail = [`This workspace's settings chose the kubeconfig. Connecting would ${hazard.effect}.`];
    if (!(await confirm(`Connect to ${context} with this workspace's kubeconfig?`, detail, "Connect")))
      return false;
    await this.#settings.consent(hazard);
    return true;
  }

  #unconsented(config: KubeConfig): Hazard | undefined {
    const hazard = hazardOf(config.getCurrentUser(), config.getCurrentCluster());
    return hazard && this.#settings.needsConsent(hazard) ? hazard : undefined;
  }

  #announce(): void {
    this.contexts.tools.look();
    clearTimeout(this.#ageTick);
    // Ages go on growing when no news comes.
    if (this.#slots.size > 0) this.#ageTick = setTimeout(() => this.#announcer.soon(), AGE_TICK_MS);
    this.#setContextKeys();
    this.#changed.fire();
  }

  /** Each is a message to the window, so none is sent again. */
  #setContextKeys(): void {
    const keys = {
      link: this.outlook?.link.state,
      hasSessions: this.sessions.length > 0,
      observing: this.session?.isObserving ?? false,
    };
    if (JSON.stringify(keys) === this.#contextKeys) return;
    this.#contextKeys = JSON.stringify(keys);
    for (const [name, value] of Object.entries(keys))
      void vscode.commands.executeCommand("setContext", `undrift.${name}`, value);
  }
}

/** The one way to a kubeconfig or a cluster. */
async function loadClient(): Promise<typeof import("./session")> {
  if (!vscode.workspace.isTrusted) {
    throw new Error("Undrift does not connect from an untrusted workspace. Manifests are still checked.");
  }
  return await import("./session");
}
