import * as v from "valibot";
import { CLIENT_NAME, type Cluster, REQUEST_TIMEOUT_MS } from "../../client/cluster/cluster";
import { Transport } from "../../kube/api/transport";
import { ApiError, ConnectionError } from "../../kube/errors";
import { decodeText } from "../../util/decode";
import { entryOf } from "../../util/maps";
import { messageOf } from "../../util/text";
import { VERSION } from "../../util/version";
import { decompress } from "../decompress";
import { countedAccounts, ifForbidden } from "./flow-control";
import { type SamplePair, type ServerRates, serverRates } from "./rates";
import { parseServerSample, type ServerSample } from "./sample";

/** Rates are averages over about this long, once there are samples that old. */
const WINDOW_MS = 60_000;
const DISCOVERY_INTERVAL_MS = 5 * 60_000;
/** A load balancer may pick at random, so finding each server takes a few new connections. */
const ATTEMPTS_PER_SERVER = 4;
const MAX_ATTEMPTS = 20;
/** A server renews its Lease every 10 s. The Lease of a stopped server stays for an hour. */
const LEASE_LAG_MS = 40_000;
const MAX_METRICS_BYTES = 256 * 2 ** 20;

const LEASES = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", plural: "leases", namespaced: true };
const RenewedLease = v.object({ spec: v.object({ renewTime: v.string() }) });

/**
 * Reads the API servers' counters with the user's own credentials, and only when asked to.
 *
 * Each server counts for itself, and a load balancer ties a connection to one of them. So this keeps a
 * connection to each server that it can find, and compares each server only with itself.
 */
export class ServerMeter {
  readonly #cluster: Cluster;
  readonly #closing = new AbortController();
  readonly #connections = new Set<Transport>();
  readonly #samples = new Map<string, ServerSample[]>();
  #discoveredAt = Number.NEGATIVE_INFINITY;
  #running: number | undefined;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** Scrapes each server. There are no rates until some server has been scraped twice. */
  async read(): Promise<ServerRates | undefined> {
    const isDiscoveryDue = performance.now() - this.#discoveredAt > DISCOVERY_INTERVAL_MS;
    if (isDiscoveryDue) this.#running = await this.#countServers();
    const wanted = isDiscoveryDue ? this.#running : this.#samples.size;
    const latest = await this.#readServers(wanted);
    if (isDiscoveryDue) this.#discoveredAt = performance.now();

    for (const server of this.#samples.keys()) if (!latest.has(server)) this.#samples.delete(server);
    const pairs = [...latest.values()].flatMap((sample) => this.#pairFor(sample));
    if (pairs.length === 0) return undefined;
    const counted = await countedAccounts(this.#cluster, this.#closing.signal);
    return serverRates(pairs, this.#running, counted);
  }

  close(): void {
    this.#closing.abort(new ConnectionError("the client was closed"));
    for (const connection of this.#connections) this.#drop(connection);
  }

  #pairFor(sample: ServerSample): SamplePair[] {
    const samples = entryOf(this.#samples, sample.server, () => []);
    while ((samples[1]?.atMs ?? sample.atMs) < sample.atMs - WINDOW_MS) samples.shift();
    const [oldest] = samples;
    samples.push(sample);
    return oldest ? [[oldest, sample]] : [];
  }

  async #readServers(wanted: number | undefined): Promise<Map<string, ServerSample>> {
    const latest = new Map<string, ServerSample>();
    const kept = [...this.#connections];
    const attempts = Math.min(MAX_ATTEMPTS, ATTEMPTS_PER_SERVER * (wanted ?? 1));
    for (let attempt = 0; attempt < attempts && latest.size < (wanted ?? attempts); attempt++) {
      const known = kept.shift();
      const connection = known ?? new Transport(this.#cluster.credentials);
      this.#connections.add(connection);
      try {
        const sample = await this.#scrape(connection);
        if (latest.has(sample.server)) this.#drop(connection);
        latest.set(sample.server, sample);
      } catch (error) {
        this.#drop(connection);
        // A server that is down must not hide the others.
        if (!(error instanceof ConnectionError && (known || latest.size > 0))) throw error;
      }
    }
    return latest;
  }

  async #scrape(connection: Transport): Promise<ServerSample> {
    const { credentials, context } = this.#cluster;
    const login = await credentials.login();
    this.#closing.signal.throwIfAborted();
    const headers = {
      "user-agent": `${CLIENT_NAME}/${VERSION}`,
      accept: "text/plain",
      "accept-encoding": "gzip",
    };
    const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
    const asConnectionError = (error: unknown): never => {
      throw new ConnectionError(signal.aborted ? "the server did not answer in time" : messageOf(error));
    };

    // The server gathers these counters first, and may then take a while over the rest.
    const atMs = performance.now();
    const response = await connection
      .send(login, { method: "GET", path: "/metrics", headers, signal })
      .catch(asConnectionError);
    const text = await readText(response.body).catch(asConnectionError);
    if (response.status === 200) return parseServerSample(text, atMs);
    if (response.status === 401) credentials.forget();
    if (response.status !== 403) throw new ApiError(response.status, undefined);
    throw new Error(`you lack a permission in ${context}: get on the non-resource URL /metrics`);
  }

  /** Since Kubernetes 1.27, each API server holds a Lease with this label. */
  async #countServers(): Promise<number | undefined> {
    const leases = await this.#cluster.client
      .listAll({
        resource: LEASES,
        namespace: "kube-system",
        query: { labelSelector: "apiserver.kubernetes.io/identity=kube-apiserver" },
        timeoutMs: REQUEST_TIMEOUT_MS,
        signal: this.#closing.signal,
      })
      .catch(ifForbidden([]));
    const renewals = leases.flatMap((lease) =>
      v.is(RenewedLease, lease) ? Date.parse(lease.spec.renewTime) : [],
    );
    const newest = Math.max(...renewals);
    return renewals.filter((at) => newest - at < LEASE_LAG_MS).length || undefined;
  }

  #drop(connection: Transport): void {
    connection.close();
    this.#connections.delete(connection);
  }
}

async function readText(body: AsyncIterable<Buffer>): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of decompress(body)) {
    size += chunk.length;
    if (size > MAX_METRICS_BYTES) throw new Error(`its metrics are over ${MAX_METRICS_BYTES / 2 ** 20} MiB`);
    chunks.push(chunk);
  }
  return decodeText(Buffer.concat(chunks));
}
