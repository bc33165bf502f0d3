import { qualifiedName } from "../../kube/objects";
import { isWriteVerb } from "../../protocol/rates";
import { formatDuration } from "../../util/duration";
import { entryOf, sumOf } from "../../util/maps";
import { roundRate, type Table } from "../../util/table";
import { count } from "../../util/text";
import { parseCountingSchemaName, type ServiceAccountRef } from "./flow-schemas";
import type { ServerSample } from "./sample";

interface AccountRate extends ServiceAccountRef {
  perSecond: number;
  writesPerSecond: number;
}

export interface ServerRates {
  /** The longest time between the two samples of a server. */
  seconds: number;
  /** How many API servers these rates are the sum of, and how many the cluster has, if it says. */
  servers: { read: number; running: number | null };
  perSecond: number;
  writesPerSecond: number;
  requests: { verb: string; resource: string; perSecond: number; failedPerSecond: number }[];
  /** The ServiceAccounts that have counting FlowSchemas. */
  accounts: AccountRate[];
}

/** Two samples of one server. Counters of different servers cannot be compared. */
export type SamplePair = readonly [earlier: ServerSample, later: ServerSample];

export function serverRates(
  pairs: readonly SamplePair[],
  running: number | undefined,
  counted: readonly ServiceAccountRef[],
): ServerRates {
  const rows = new Map<string, ServerRates["requests"][number]>();
  for (const [key, rate] of increases(pairs, ({ requests }) => requests)) {
    const [verb = "", resource = "", status] = key.split(" ");
    const row = entryOf(rows, `${verb} ${resource}`, () => ({
      verb,
      resource,
      perSecond: 0,
      failedPerSecond: 0,
    }));
    row.perSecond += rate;
    if (Number(status) >= 400) row.failedPerSecond += rate;
  }

  const accounts = new Map<string, AccountRate>();
  const rowOf = (account: ServiceAccountRef): AccountRate =>
    entryOf(accounts, qualifiedName(account), () => ({ ...account, perSecond: 0, writesPerSecond: 0 }));
  // A counter outlives its schema, so only a list of the schemas can tell a quiet account from an uncounted one.
  counted.forEach(rowOf);
  for (const [schema, rate] of increases(pairs, ({ dispatched }) => dispatched)) {
    const { account, verbGroup } = parseCountingSchemaName(schema) ?? {};
    if (!account) continue;
    rowOf(account).perSecond += rate;
    if (verbGroup === "writes") rowOf(account).writesPerSecond += rate;
  }

  const requests = fastestFirst(rows.values());
  return {
    seconds: Math.max(...pairs.map(secondsBetween)),
    servers: { read: pairs.length, running: running ?? null },
    perSecond: sumOf(requests, ({ perSecond }) => perSecond),
    writesPerSecond: sumOf(requests, ({ verb, perSecond }) => (isWriteVerb(verb) ? perSecond : 0)),
    requests,
    accounts: fastestFirst(accounts.values()),
  };
}

export function isWholeCluster({ servers }: ServerRates): boolean {
  return servers.read === servers.running;
}

/** `all 3 API servers`, or how much of the cluster is missing. */
export function describeServers(rates: ServerRates): string {
  const { read, running } = rates.servers;
  if (isWholeCluster(rates)) return read === 1 ? "the only API server" : `all ${read} API servers`;
  if (running !== null && read < running) return `only ${read} of ${running} API servers`;
  return `${count(read, "API server")}, and there may be more`;
}

export function serverTables(rates: ServerRates): Table[] {
  const source = `Averages over ${formatDuration(rates.seconds * 1000)}, from the counters of ${describeServers(rates)}.`;
  const tables: Table[] = [
    {
      id: "accounts",
      title: "ServiceAccounts with counting FlowSchemas",
      note: `${source} They include reads and writes that changed nothing.`,
      columns: ["ServiceAccount", "Per second", "Writes per second"],
      rows: rates.accounts.map((row) => [
        qualifiedName(row),
        roundRate(row.perSecond),
        roundRate(row.writesPerSecond),
      ]),
    },
    {
      id: "cluster",
      title: "All clients",
      note: `${source} In all, ${roundRate(rates.perSecond)} requests and ${roundRate(rates.writesPerSecond)} writes a second. A watch counts when it ends.`,
      columns: ["Verb", "Resource", "Per second", "Failed per second"],
      rows: rates.requests.map((row) => [
        row.verb,
        row.resource,
        roundRate(row.perSecond),
        roundRate(row.failedPerSecond),
      ]),
    },
  ];
  return tables.filter(({ id, rows }) => id === "cluster" || rows.length > 0);
}

/** Yields each counter that rose, with its increase per second. */
function* increases(
  pairs: readonly SamplePair[],
  countersOf: (sample: ServerSample) => ReadonlyMap<string, number>,
): Generator<[key: string, perSecond: number]> {
  for (const pair of pairs) {
    const [earlier, later] = pair;
    for (const [key, value] of countersOf(later)) {
      const before = countersOf(earlier).get(key) ?? 0;
      // A counter that fell was reset, and has counted from zero since.
      const rise = value < before ? value : value - before;
      if (rise > 0) yield [key, rise / secondsBetween(pair)];
    }
  }
}

function secondsBetween([earlier, later]: SamplePair): number {
  return (later.atMs - earlier.atMs) / 1000;
}

function fastestFirst<Row extends { perSecond: number }>(rows: Iterable<Row>): Row[] {
  return [...rows].sort((a, b) => b.perSecond - a.perSecond);
}
