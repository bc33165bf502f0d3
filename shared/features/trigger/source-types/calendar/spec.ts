import { readFilterExpression } from "../../fields/filter-expression";
import { readName } from "../../fields/references";
import type { SpecField } from "../../fields/spec-field";
import type { SourceSpec } from "../../interfaces/source-type";
import { parseCron, parseTimezone, type Schedule, wallClock } from "../../language/schedule";

export interface CalendarSpec extends SourceSpec {
  schedule: Schedule;
  /** `ticking every 10s` */
  activity: string;
  isExcluded(at: number): boolean;
  /** The ConfigMap that keeps the last tick. */
  persistence: { name: string; create: boolean } | undefined;
  /** How far back to fire missed ticks at start. */
  catchUpMs: number;
}

const MIN_INTERVAL_MS = 100;

export function readCalendar(field: SpecField): CalendarSpec {
  const calendar = field.members(
    "schedule",
    "interval",
    "timezone",
    "exclusionDates",
    "persistence",
    "filter",
    "metadata",
  );
  const zone = calendar.timezone.whenAbsent("times are in UTC").parsed("Timezone", parseTimezone) ?? "UTC";
  const cron = calendar.schedule.parsed("Cron", (text) => parseCron(text, zone));
  const intervalMs = calendar.interval.duration() ?? Number.POSITIVE_INFINITY;
  if (!calendar.schedule.given && !calendar.interval.given)
    field.fail("MissingField", "needs a schedule or an interval");
  if (calendar.schedule.given && calendar.interval.given)
    calendar.interval.warn("IgnoredField", "has no effect beside a schedule");
  else if (intervalMs < MIN_INTERVAL_MS)
    calendar.interval.fail("InvalidField", `must be at least ${MIN_INTERVAL_MS}ms`);

  const clock = wallClock(zone);
  const excluded = new Set(calendar.exclusionDates.items().flatMap(readExcludedDays));
  return {
    schedule: cron ?? ((after) => after + Math.round(intervalMs)),
    activity: cron ? `ticking at ${calendar.schedule.value}` : `ticking every ${calendar.interval.value}`,
    isExcluded: (at) => excluded.has(clock(at).slice(0, 10).replaceAll("-", "")),
    ...readPersistence(calendar.persistence),
    expression: readFilterExpression(calendar.filter, ["eventTime"]),
  };
}

/** Returns the days in the form `20190102`. */
function readExcludedDays(field: SpecField): string[] {
  const text = field.matching(
    /^EXDATE:\d{8}T\d{6}Z(,\d{8}T\d{6}Z)*$/,
    "dates such as EXDATE:20190102T150405Z",
  );
  return text?.match(/\d{8}/g) ?? [];
}

function readPersistence(field: SpecField): Pick<CalendarSpec, "persistence" | "catchUpMs"> {
  const { configMap, catchup } = field.members("configMap", "catchup");
  const { name, createIfNotExist } = configMap.members("name", "createIfNotExist");
  const { enabled, maxDuration } = catchup.members("enabled", "maxDuration");
  const catchesUp = enabled.flag();
  if (catchesUp) configMap.required();
  return {
    persistence: configMap.given
      ? { name: readName(name.required()) ?? "", create: createIfNotExist.flag() }
      : undefined,
    catchUpMs: catchesUp ? (maxDuration.duration() ?? Number.POSITIVE_INFINITY) : 0,
  };
}
