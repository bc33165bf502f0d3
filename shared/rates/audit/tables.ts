import { qualifiedName } from "../../kube/objects";
import { describeCounts, rounded, type Table } from "../../util/table";
import { count } from "../../util/text";
import type { AuditedClient, AuditRates, PerSecond } from "./tally";

export interface AuditReport extends AuditRates {
  warnings: string[];
}

export interface Extent {
  /** How many clients get a table of their objects. */
  detailed: number;
  rows: number;
}

export function auditTables(report: AuditRates, extent: Extent): Table[] {
  const { clients, requests, seconds, from, to } = report;
  const overview: Table = {
    id: "clients",
    title: "Clients",
    note:
      `The log has ${count(requests, "request")} in ${describeSpan(seconds)}, from ${from} to ${to}. ` +
      `Rates are over that whole time. What the audit policy leaves out is not counted.${cut(clients, extent)}`,
    columns: ["User", "Program", "Requests", "Per second", "Writes per second", "Failed"],
    rows: clients
      .slice(0, extent.rows)
      .map((client) => [
        userOf(client),
        client.program,
        client.requests,
        rounded(client.perSecond),
        rounded(client.writesPerSecond),
        client.failed,
      ]),
  };
  return [overview, ...clients.slice(0, extent.detailed).map((client) => objectsTable(client, extent))];
}

function objectsTable(client: AuditedClient, extent: Extent): Table {
  const { program, active, verbs, objects, unchangedAtLeast } = client;
  const title = `${userOf(client)}${program && ` (${program})`}`;
  const unchanged =
    unchangedAtLeast > 0 ? ` At least ${count(unchangedAtLeast, "update")} changed nothing.` : "";
  return {
    id: `client ${title}`,
    title,
    note: `${describeCounts(Object.entries(verbs))}${whileActive(active)}.${unchanged}${cut(objects, extent)}`,
    columns: ["Resource", "Object", "Requests", "Failed", "Verbs"],
    rows: objects
      .slice(0, extent.rows)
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
  const rates = `${rounded(perSecond)} requests and ${rounded(writesPerSecond)} writes a second`;
  return `: ${rates} in the ${describeSpan(seconds)} from its first request to its last`;
}

function userOf({ user, as }: AuditedClient): string {
  return `${user || "(no user)"}${as ? ` as ${as}` : ""}`;
}

function cut(rows: readonly unknown[], extent: Extent): string {
  return rows.length > extent.rows ? ` These are the busiest ${extent.rows} of ${rows.length}.` : "";
}

/** Precise enough that a count divided by it gives the rate beside it. */
function describeSpan(seconds: number): string {
  return seconds < 3600 ? `${rounded(seconds)} s` : `${rounded(seconds / 3600)} h`;
}
