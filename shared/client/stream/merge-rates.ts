import { refKey } from "../../kube/objects";
import type { History, Rates } from "../../protocol/rates";
import { sumOf } from "../../util/maps";

type Counts = { recent: number; total: number };

/** A young agent's window is short only because it sent nothing before, so the longest holds for all. */
export function mergeRates(all: readonly Rates[]): Rates {
  return {
    windowSeconds: Math.max(0, ...all.map(({ windowSeconds }) => windowSeconds)),
    requests: fold(
      all.flatMap(({ requests }) => requests),
      ({ verb, resource, identity }) => `${verb} ${resource} ${identity}`,
      (a, b) => ({
        ...added(a, b),
        statuses: fold([...(a.statuses ?? []), ...(b.statuses ?? [])], ({ status }) => String(status), added),
      }),
    ),
    causes: fold(
      all.flatMap(({ causes }) => causes),
      ({ object }) => refKey(object),
      (a, b) => ({
        ...a,
        recent: a.recent + b.recent,
        requests: [...(a.requests ?? []), ...(b.requests ?? [])],
      }),
    ),
    // Every agent watches Namespaces, and two that see one write do not make it two.
    observedWrites: fold(
      all.flatMap(({ observedWrites }) => observedWrites),
      ({ object, manager }) => `${refKey(object)} ${manager}`,
      (a, b) => (a.recent >= b.recent ? a : b),
    ),
    history: mergeHistories(all.flatMap(({ history }) => history ?? [])),
  };
}

function added<Row extends Counts>(a: Row, b: Row): Row {
  return { ...a, recent: a.recent + b.recent, total: a.total + b.total };
}

function fold<Row>(rows: readonly Row[], keyOf: (row: Row) => string, join: (a: Row, b: Row) => Row): Row[] {
  const byKey = new Map<string, Row>();
  for (const row of rows) {
    const earlier = byKey.get(keyOf(row));
    byKey.set(keyOf(row), earlier ? join(earlier, row) : row);
  }
  return [...byKey.values()];
}

/** It ends where the earliest does, since a step that one agent has yet to report would look like a fall. */
function mergeHistories(all: readonly History[]): History | undefined {
  const [earliest] = all.toSorted((a, b) => a.endsAt.localeCompare(b.endsAt));
  if (!earliest) return undefined;
  const { stepSeconds, endsAt } = earliest;
  // Each agent's steps begin when it started, so each goes to the nearest of ours.
  const aligned = all
    .filter((history) => history.stepSeconds === stepSeconds)
    .map((history) => {
      const ahead = Math.round((Date.parse(history.endsAt) - Date.parse(endsAt)) / (stepSeconds * 1000));
      return { history, steps: history.reads.length - ahead };
    });
  const length = Math.max(...aligned.map(({ steps }) => steps));
  const series = (name: "reads" | "writes" | "apart" | "observedWrites"): number[] =>
    Array.from({ length }, (_, index) =>
      sumOf(aligned, ({ history, steps }) => history[name][steps - length + index] ?? 0),
    );
  return {
    stepSeconds,
    endsAt,
    reads: series("reads"),
    writes: series("writes"),
    apart: series("apart"),
    observedWrites: series("observedWrites"),
  };
}
