import { ApiClient } from "../../kube/api/api-client";
import { Discovery } from "../../kube/api/discovery";
import { Credentials } from "../../kube/login/credentials";
import { type ClusterChoice, defaultNamespaceOf } from "../../kube/login/kubeconfig";
import { VERSION } from "../../util/version";

/** The field manager of a person's requests, which sets them apart from the agent's own writes. */
export const CLIENT_NAME = "undrift-client";

/** Shorter than the agent's timeout, because a person is waiting. */
export const REQUEST_TIMEOUT_MS = 15_000;

/** One context of the user's kubeconfig. The constructor reads that file and sends no request. */
export class Cluster {
  /** The kubeconfig's path. Undefined for the default. */
  readonly kubeconfig: string | undefined;
  readonly credentials: Credentials;
  readonly client: ApiClient;
  readonly discovery: Discovery;

  constructor(choice: ClusterChoice) {
    this.kubeconfig = choice.kubeconfig;
    this.credentials = new Credentials(choice);
    this.client = new ApiClient(this.credentials, `${CLIENT_NAME}/${VERSION}`);
    this.discovery = new Discovery(this.client);
  }

  get context(): string {
    return this.credentials.context;
  }

  /** The context's default namespace, as kubectl would use it. */
  get namespace(): string {
    return defaultNamespaceOf(this.credentials.kubeConfig);
  }

  close(): void {
    this.client.close();
  }
}
