import type { Agent } from "node:http";
import type { RequestOptions } from "node:https";
import type { ConnectionOptions } from "node:tls";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { messageOf } from "../../util/text";
import { CredentialsError } from "../errors";
import type { ProxyChoice } from "../net/dial";
import { type ExecCredential, runPlugin } from "./exec-plugin";
import { type ClusterChoice, loadKubeConfig } from "./kubeconfig";

export interface Login {
  headers: Record<string, string>;
  tls: Pick<ConnectionOptions, "ca" | "cert" | "key" | "servername" | "rejectUnauthorized">;
  /** Changes when a certificate is renewed, which calls for a new connection. */
  tlsIdentity: string;
  /** Set if the cluster has a `proxy-url`. */
  proxy?: ProxyChoice;
}

/** The library reads certificate files on every call, so a burst of requests shares one result. */
const REUSE_MS = 1000;

/** The credentials for one cluster. Tokens and certificates may be rotated while it is in use. */
export class Credentials {
  readonly context: string;
  readonly server: URL;
  readonly #choice: ClusterChoice;
  #config: KubeConfig;
  #login: Promise<Login> | undefined;
  #expiresAt = 0;
  /** What the exec plugin last gave. */
  #credential: ExecCredential | undefined;
  /** Why no more logins are tried. */
  #stoppedBecause: string | undefined;

  constructor(choice: ClusterChoice = {}) {
    this.#config = loadKubeConfig(choice);
    this.context = this.#config.getCurrentContext();
    this.server = new URL(this.#config.getCurrentCluster()?.server ?? "");
    // The context is fixed, so that a later `kubectl config use-context` does not switch to another cluster.
    this.#choice = { ...choice, context: this.context };
  }

  get kubeConfig(): KubeConfig {
    return this.#config;
  }

  /** Callers share one pending login, so that an exec plugin never runs twice at once. */
  login(): Promise<Login> {
    if (!this.#login || performance.now() > this.#expiresAt) {
      this.#expiresAt = Number.POSITIVE_INFINITY;
      this.#login = this.#logIn().finally(() => {
        this.#expiresAt = performance.now() + REUSE_MS;
      });
    }
    return this.#login;
  }

  /**
   * Call this after a 401. It reloads the kubeconfig, because the library has no other way to drop a cached
   * token.
   */
  forget(): void {
    this.#credential = undefined;
    if (Number.isFinite(this.#expiresAt)) this.#login = undefined;
    try {
      const config = loadKubeConfig(this.#choice);
      // Credentials meant for another server must not be sent to this one.
      if (new URL(config.getCurrentCluster()?.server ?? "").href !== this.server.href) return;
      if (this.#choice.supervisor?.allows(config) ?? true) this.#config = config;
      else this.#stoppedBecause = "its login in the kubeconfig has changed";
    } catch {
      // The file may be in the middle of being rewritten. The next 401 tries again.
    }
  }

  async #logIn(): Promise<Login> {
    const options: RequestOptions = {};
    try {
      if (this.#stoppedBecause)
        throw new Error(`${this.#stoppedBecause.replace(/\.$/, "")}. Reconnect to try again`);
      await (await this.#withPluginRun()).applyToHTTPSOptions(options);
    } catch (error) {
      throw new CredentialsError(`cannot log in to ${this.context}: ${messageOf(error).trim()}`);
    }
    const headers = Object.fromEntries(
      Object.entries(options.headers ?? {}).map(([name, value]) => [
        name.toLowerCase(),
        String(value).trim(),
      ]),
    );
    if (options.auth) headers.authorization = `Basic ${Buffer.from(options.auth).toString("base64")}`;
    const { ca, cert, key, servername, rejectUnauthorized = true } = options;
    const proxyUrl = this.#config.getCurrentCluster()?.proxyUrl;
    return {
      headers,
      tls: {
        ca,
        cert,
        key,
        servername,
        rejectUnauthorized: rejectUnauthorized && !this.#choice.skipTlsVerify,
      },
      tlsIdentity: `${ca}${cert}`,
      proxy: proxyUrl ? { url: new URL(proxyUrl), agent: options.agent as Agent } : undefined,
    };
  }

  /** The configuration, with what its exec plugin gives in place of the plugin. */
  async #withPluginRun(): Promise<KubeConfig> {
    const [user, cluster] = [this.#config.getCurrentUser(), this.#config.getCurrentCluster()];
    const exec: unknown = user?.exec ?? user?.authProvider?.config?.exec;
    if (!user || !cluster || !exec) return this.#config;

    const { supervisor: oversight } = this.#choice;
    // A credential with no expiry is used until the server refuses it.
    if (!this.#credential || Date.parse(this.#credential.expirationTimestamp ?? "") <= Date.now()) {
      this.#credential = await runPlugin(exec, cluster, oversight?.closed).catch((error: unknown) => {
        if (oversight) this.#stoppedBecause = messageOf(error).trim();
        throw error;
      });
    }
    const { token, clientCertificateData: cert, clientKeyData: key } = this.#credential;
    const config = new KubeConfig();
    config.loadFromClusterAndUser(cluster, {
      ...user,
      exec: undefined,
      authProvider: undefined,
      ...(token && { token }),
      ...(cert &&
        key && { certFile: undefined, keyFile: undefined, certData: btoa(cert), keyData: btoa(key) }),
    });
    return config;
  }
}
