import { describeAge } from "../../shared/client/status/status-view";
import { describeRef, qualifiedName } from "../../shared/kube/objects";
import type { History } from "../../shared/protocol/rates";
import { agentTables } from "../../shared/rates/agent/tables";
import { describeServers, type ServerRates, serverTables } from "../../shared/rates/server/rates";
import type { ConnectionState } from "../connection/connection-state";
import type { Measurement } from "./lens";
import type { Chart, RatesPage } from "./page";

const MAX_CHARTED_ACCOUNTS = 3;
const MAX_NOTICED_LOOPS = 5;

/** One point of the chart. A point with no rates makes a gap in the lines, for a time that was not measured. */
export interface RatePoint {
  atMs: number;
  rates?: Pick<ServerRates, "perSecond" | "writesPerSecond" | "accounts">;
}

export function livePage(
  connection: ConnectionState,
  { rates, problem }: Measurement,
  points: readonly RatePoint[],
): RatesPage {
  if (!connection) {
    const notices = [
      "Undrift is not connected. Run Undrift: Connect, or Undrift: Read Audit Log for a file.",
    ];
    return { heading: "Request rates", notices, charts: [], tables: [] };
  }
  const { context, health, view } = connection;
  const fromEvents = view?.status.agent.fromEvents;
  const agentRates = fromEvents ? undefined : view?.status.rates;
  const history = agentRates?.history;
  const loops = [...(view?.live ? view.status.findings.values() : [])].filter(
    ({ feature }) => feature === "observe",
  );
  const isMeasuring = !rates && !problem && health.state !== "stopped";
  const notices = [
    "problem" in health && health.problem,
    fromEvents && "Only the agent's stream has its figures, and you may not port-forward to it.",
    agentRates && view && !view.live && `The agent's figures are old: it was ${describeAge(view)}.`,
    problem && `There are no rates for all clients. ${problem}`,
    isMeasuring && "Reading the API server's counters. Rates need two readings.",
    ...loops.slice(0, MAX_NOTICED_LOOPS).map(({ object, summary }) => `${describeRef(object)}: ${summary}`),
  ];
  return {
    heading: `Request rates in ${context}`,
    notices: notices.filter((notice) => typeof notice === "string"),
    charts: [
      ...(rates ? [serverChart(rates, points)] : []),
      ...(history?.reads.length ? [agentChart(history)] : []),
    ],
    tables: [...(rates ? serverTables(rates) : []), ...(agentRates ? agentTables(agentRates) : [])],
  };
}

function agentChart(history: History): Chart {
  const { stepSeconds, reads, writes, apart, observedWrites } = history;
  const end = Date.parse(history.endsAt) / 1000;
  const line = (label: string, counts: number[]) => ({
    label,
    values: counts.map((count) => count / stepSeconds),
  });
  return {
    id: "agent",
    title: "Undrift, and the writes that it sees",
    note: `Per second, in steps of ${stepSeconds} s, for the last hour or since the agent started.`,
    times: reads.map((_, index) => end - (reads.length - 1 - index) * stepSeconds),
    series: [
      line("Undrift's reads", reads),
      line("Undrift's writes", writes),
      line("Others' observed writes", observedWrites),
      ...(apart.some(Boolean) ? [line("Leases, EventSources and Sensors", apart)] : []),
    ],
  };
}

function serverChart(latest: ServerRates, points: readonly RatePoint[]): Chart {
  const names = latest.accounts.slice(0, MAX_CHARTED_ACCOUNTS).map(qualifiedName).sort();
  const line = (label: string, rateIn: (rates: NonNullable<RatePoint["rates"]>) => number | undefined) => ({
    label,
    values: points.map(({ rates }) => (rates && rateIn(rates)) ?? null),
  });
  return {
    id: "servers",
    title: "The API server's load",
    note: `Per second, from ${describeServers(latest)}. Measured only while you look, and kept for an hour.`,
    times: points.map(({ atMs }) => atMs / 1000),
    series: [
      line("All requests", ({ perSecond }) => perSecond),
      line("Writes", ({ writesPerSecond }) => writesPerSecond),
      ...names.map((name) =>
        line(name, ({ accounts }) => accounts.find((one) => qualifiedName(one) === name)?.perSecond),
      ),
    ],
  };
}
