import { qualifiedName } from "../../kube/objects";
import { describeCounts, roundRate, type Table } from "../../util/table";
import { count } from "../../util/text";
import type { AuditedClient, AuditRates, PerSecond } from "./tally";

export interface TableLimits {
  /** How many clients get a table of their objects. */
  detailed: number;
  /** The most rows in any one table. */
  rows: number;
}

export function auditTables(report: AuditRates, limits: TableLimits): Table[] {
  const { clients, requests, seconds, from, to } = report;
  const overview: Table = {
    id: "clients",
    title: "Clients",
    note:
      `The log has ${count(requests, "request")} in ${describeSpan(seconds)}, from ${from} to ${to}. ` +
      `Rates are over that whole time. What the audit policy leaves out is not counted.${truncationNote(clients, limits)}`,
    columns: ["User", "Program", "Requests", "Per second", "Writes per second", "Failed"],
    rows: clients
      .slice(0, limits.rows)
      .map((client) => [
        userOf(client),
        client.program,
        client.requests,
        roundRate(client.perSecond),
        roundRate(client.writesPerSecond),
        client.failed,
      ]),
  };
  return [overview, ...clients.slice(0, limits.detailed).map((client) => objectsTable(client, limits))];
}

function objectsTable(client: AuditedClient, limits: TableLimits): Table {
  const { program, active, verbs, objects, unchangedAtLeast } = client;
  const title = `${userOf(client)}${program && ` (${program})`}`;
  const unchanged =
    unchangedAtLeast > 0 ? ` At least ${count(unchangedAtLeast, "update")} changed nothing.` : "";
  return {
    id: `client ${title}`,
    title,
    note: `${describeCounts(Object.entries(verbs))}${whileActive(active)}.${unchanged}${truncationNote(objects, limits)}`,
    columns: ["Resource", "Object", "Requests", "Failed", "Verbs"],
    rows: objects
      .slice(0, limits.rows)
      .map(({ resource, namespace, name, requests, failed, verbs }) => [
        resource,
        name || namespace ? qualifiedName({ namespace, name: name ?? "*" }) : "",
        requests,
        failed,
        describeCounts(Object.entries(verbs)),
      ]),
  };
}

function whileActive({ seconds, perSecond, writesPerSecond }: PerSecond & { seconds: number }): string {
  if (perSecond === null) return "";
  const rates = `${roundRate(perSecond)} requests and ${roundRate(writesPerSecond)} writes a second`;
  return `: ${rates} in the ${describeSpan(seconds)} from its first request to its last`;
}

function userOf({ user, as }: AuditedClient): string {
  return `${user || "(no user)"}${as ? ` as ${as}` : ""}`;
}

function truncationNote(rows: readonly unknown[], limits: TableLimits): string {
  return rows.length > limits.rows ? ` These are the busiest ${limits.rows} of ${rows.length}.` : "";
}

/** Keeps enough digits that a reader can divide a count by the span and get the rate shown. */
function describeSpan(seconds: number): string {
  return seconds < 3600 ? `${roundRate(seconds)} s` : `${roundRate(seconds / 3600)} h`;
}
