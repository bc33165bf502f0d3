import { refKey } from "../../../kube/objects";
import type { History, Rates } from "../../../protocol/rates";
import { sumOf } from "../../../util/maps";

type WindowCounts = { recent: number; total: number };

/** Takes the longest window. An agent with a shorter one has just started, and sent nothing before that. */
export function mergeRates(all: readonly Rates[]): Rates {
  return {
    windowSeconds: Math.max(0, ...all.map(({ windowSeconds }) => windowSeconds)),
    requests: mergeByKey(
      all.flatMap(({ requests }) => requests),
      ({ verb, resource, identity }) => `${verb} ${resource} ${identity}`,
      (a, b) => ({
        ...addCounts(a, b),
        statuses: mergeByKey(
          [...(a.statuses ?? []), ...(b.statuses ?? [])],
          ({ status }) => String(status),
          addCounts,
        ),
      }),
    ),
    causes: mergeByKey(
      all.flatMap(({ causes }) => causes),
      ({ object }) => refKey(object),
      (a, b) => ({
        ...a,
        recent: a.recent + b.recent,
        requests: [...(a.requests ?? []), ...(b.requests ?? [])],
      }),
    ),
    // Every agent watches Namespaces, so several may see the same write. It is counted once.
    observedWrites: mergeByKey(
      all.flatMap(({ observedWrites }) => observedWrites),
      ({ object, manager }) => `${refKey(object)} ${manager}`,
      (a, b) => (a.recent >= b.recent ? a : b),
    ),
    history: mergeHistories(all.flatMap(({ history }) => history ?? [])),
  };
}

function addCounts<Row extends WindowCounts>(a: Row, b: Row): Row {
  return { ...a, recent: a.recent + b.recent, total: a.total + b.total };
}

function mergeByKey<Row>(
  rows: readonly Row[],
  keyOf: (row: Row) => string,
  join: (a: Row, b: Row) => Row,
): Row[] {
  const byKey = new Map<string, Row>();
  for (const row of rows) {
    const earlier = byKey.get(keyOf(row));
    byKey.set(keyOf(row), earlier ? join(earlier, row) : row);
  }
  return [...byKey.values()];
}

/**
 * The result ends where the earliest history does. A step that an agent has not yet reported would look like
 * a drop.
 */
function mergeHistories(all: readonly History[]): History | undefined {
  const [earliest] = all.toSorted((a, b) => a.endsAt.localeCompare(b.endsAt));
  if (!earliest) return undefined;
  const { stepSeconds, endsAt } = earliest;
  // Each agent's steps are counted from its own start, so each is rounded to the nearest common step.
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
