import { setTimeout as sleep } from "node:timers/promises";
import { Argument, Option } from "commander";
import { unheardAgents } from "../../../shared/client/actions/outcome";
import { describeOwnRequests, describeRelists } from "../../../shared/rates/agent/describe";
import { agentTables } from "../../../shared/rates/agent/tables";
import { auditTables } from "../../../shared/rates/audit/tables";
import { planCountingIn } from "../../../shared/rates/server/flow-control";
import {
  countingYaml,
  parseServiceAccount,
  type ServiceAccountRef,
} from "../../../shared/rates/server/flow-schemas";
import { ServerMeter } from "../../../shared/rates/server/meter";
import { serverTables } from "../../../shared/rates/server/rates";
import type { Table } from "../../../shared/util/table";
import type { ClientFactory } from "../common/client-factory";
import type { Subcommand } from "../common/command";
import { CommandLineError } from "../common/command-line-error";
import { AGENT_OPTIONS, type CommonOptions, durationOption } from "../common/options";
import { EXIT, type Output, table } from "../common/output";

const AUDIT_TABLE_LIMITS = { detailed: 3, rows: 20 };
const DEFAULT_OVER_MS = 10_000;

interface RatesOptions extends CommonOptions {
  cluster?: boolean;
  /** In milliseconds. */
  over?: number;
  auditLog?: string[];
  client?: string;
  count?: ServiceAccountRef;
}

export const rates: Subcommand<RatesOptions, [moreLogs: string[]]> = {
  name: "rates",
  summary: "The agent's requests, and other clients' busiest objects",
  // The shell turns `--audit-log audit*.log` into one value and several arguments.
  arguments: [new Argument("[FILE...]", "More files for --audit-log")],
  options: [
    new Option("--cluster", "Every client's requests by verb and resource, from the API server"),
    durationOption("--over", "How long --cluster measures, by default 10s"),
    new Option(
      "--audit-log <FILE...>",
      "Each client's requests, objects and verbs. FILE is - for standard input",
    ),
    new Option("--client <TEXT>", "For --audit-log, the users and programs whose names contain it"),
    new Option(
      "--count <NS/ACCOUNT>",
      "Print FlowSchemas that make --cluster show a ServiceAccount's rate",
    ).argParser(parseCount),
    ...AGENT_OPTIONS,
  ],
  examples: [
    "rates",
    "rates --cluster --over=30s",
    "rates --audit-log audit.log audit-*.log.gz --client=my-operator",
    "rates --count ops/my-operator",
  ],

  validate({ args: [[extra]], options: { auditLog, cluster, count, client, over } }) {
    if ([auditLog, cluster, count].filter(Boolean).length > 1) {
      throw new CommandLineError("Choose one of --audit-log, --cluster and --count");
    }
    if (over && !cluster) throw new CommandLineError("--over needs --cluster");
    if (client && !auditLog) throw new CommandLineError("--client needs --audit-log");
    if (extra !== undefined && !auditLog)
      throw new CommandLineError(`"${extra}" is one argument too many for rates`);
  },

  async run({ args: [moreLogs], options: { auditLog, cluster, count, client, over } }, output, clients) {
    if (auditLog) await fromAuditLog([...auditLog, ...moreLogs], client, output);
    else if (cluster) await fromCluster(over ?? DEFAULT_OVER_MS, output, clients);
    else if (count) await writeFlowSchemas(count, output, clients);
    else await fromAgent(output, clients);
    return EXIT.ok;
  },
};

function parseCount(text: string): ServiceAccountRef {
  const account = parseServiceAccount(text);
  if (!account) throw new CommandLineError(`--count names a ServiceAccount as NAMESPACE/NAME, not "${text}"`);
  return account;
}

async function fromAgent(output: Output, clients: ClientFactory): Promise<void> {
  const { status } = await clients.view();
  const { rates, agent, watchers } = status;
  if (agent.fromEvents)
    throw new Error("only the agent's stream has its rates, and you may not port-forward to it");
  for (const unheard of unheardAgents(status)) output.note(`Some requests are not counted. ${unheard}`);
  output.result(rates, [
    `Undrift sent ${describeOwnRequests(rates)}.`,
    describeRelists([...watchers.values()]),
    "",
    ...linesOf(agentTables(rates)),
  ]);
}

async function fromAuditLog(paths: string[], client: string | undefined, output: Output): Promise<void> {
  // The decoders are large, and no other command should wait for them to load.
  const { logFile, readAuditLogs } = await import("../../../shared/rates/audit/read-logs");
  const standardInput = { name: "standard input", open: () => process.stdin };
  const report = await readAuditLogs(paths.map((path) => (path === "-" ? standardInput : logFile(path))));
  for (const warning of report.warnings) output.note(warning);
  const clients = report.clients.filter(({ user, as, program }) =>
    [user, as, program].some((name) => name?.includes(client ?? "")),
  );
  if (clients.length === 0) throw new Error(`the log has no user or program whose name contains "${client}"`);
  output.result({ ...report, clients }, linesOf(auditTables({ ...report, clients }, AUDIT_TABLE_LIMITS)));
}

async function fromCluster(overMs: number, output: Output, clients: ClientFactory): Promise<void> {
  const meter = new ServerMeter(clients.cluster);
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

async function writeFlowSchemas(
  account: ServiceAccountRef,
  output: Output,
  clients: ClientFactory,
): Promise<void> {
  const plan = await planCountingIn(clients.cluster, account);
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
