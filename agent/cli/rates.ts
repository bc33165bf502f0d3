import { setTimeout as sleep } from "node:timers/promises";
import { agentTables } from "../../shared/rates/agent-tables";
import { type LogSource, logFile, readAuditLogs } from "../../shared/rates/audit/read-logs";
import { auditTables } from "../../shared/rates/audit/tables";
import { describeOwnRequests, describeRelists } from "../../shared/rates/describe";
import { planCountingIn } from "../../shared/rates/server/flow-control";
import { countingYaml, type ServiceAccountRef } from "../../shared/rates/server/flow-schemas";
import { ServerMeter } from "../../shared/rates/server/meter";
import { serverTables } from "../../shared/rates/server/rates";
import type { Table } from "../../shared/util/table";
import type { Invocation } from "./invocation";
import { EXIT, type ExitCode, type Output, table } from "./output";
import type { Session } from "./session";

const AUDIT_TABLE_LIMITS = { detailed: 3, rows: 20 };
const STANDARD_INPUT: LogSource = { name: "standard input", open: () => process.stdin };

export async function rates(
  { rates: source }: Invocation,
  output: Output,
  session: Session,
): Promise<ExitCode> {
  if (source.from === "audit-log") await fromAuditLog(source.paths, source.client, output);
  else if (source.from === "cluster") await fromCluster(source.overMs, output, session);
  else if (source.from === "flow-schemas") await writeFlowSchemas(source.account, output, session);
  else await fromAgent(output, session);
  return EXIT.ok;
}

async function fromAgent(output: Output, session: Session): Promise<void> {
  const { rates, agent, watchers } = (await session.view()).status;
  if (agent.fromEvents)
    throw new Error("only the agent's stream has its rates, and you may not port-forward to it");
  output.result(rates, [
    `Undrift sent ${describeOwnRequests(rates)}.`,
    describeRelists([...watchers.values()]),
    "",
    ...linesOf(agentTables(rates)),
  ]);
}

async function fromAuditLog(paths: string[], client: string | undefined, output: Output): Promise<void> {
  const report = await readAuditLogs(paths.map((path) => (path === "-" ? STANDARD_INPUT : logFile(path))));
  for (const warning of report.warnings) output.note(warning);
  const clients = report.clients.filter(({ user, as, program }) =>
    [user, as, program].some((name) => name?.includes(client ?? "")),
  );
  if (clients.length === 0) throw new Error(`the log has no user or program whose name contains "${client}"`);
  output.result({ ...report, clients }, linesOf(auditTables({ ...report, clients }, AUDIT_TABLE_LIMITS)));
}

async function fromCluster(overMs: number, output: Output, session: Session): Promise<void> {
  const meter = new ServerMeter(session.cluster);
  try {
    await meter.read();
    await sleep(overMs);
    const rates = await meter.read();
    if (!rates) throw new Error("no API server answered twice, as after a restart; try again");
    output.result(rates, linesOf(serverTables(rates)));
  } finally {
    meter.close();
  }
}

async function writeFlowSchemas(account: ServiceAccountRef, output: Output, session: Session): Promise<void> {
  const plan = await planCountingIn(session.cluster, account);
  const list = { apiVersion: "v1", kind: "List", items: plan.flowSchemas };
  output.result(list, countingYaml(account, plan).trimEnd().split("\n"));
}

function linesOf(tables: readonly Table[]): string[] {
  return tables.flatMap(({ title, note, columns, rows }, index) => [
    ...(index > 0 ? [""] : []),
    title,
    note,
    ...table(
      columns.map((column) => column.toUpperCase()),
      rows.map((row) => row.map((cell) => cell ?? "-")),
    ),
  ]);
}
