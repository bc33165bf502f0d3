/** When pods may be replaced. */
export interface MaintenanceWindow {
  /** The days on which it opens, with Sunday as 0. */
  days: readonly number[];
  /** Minutes after midnight. If `closes` is the smaller, that is on the next day. */
  opens: number;
  closes: number;
  zone: string;
}

const DAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const FORM = /^(?:([a-z,-]+) )?(\d\d?):([0-5]\d)-(\d\d?):([0-5]\d)(?: (\S+))?$/i;
const MAX_WINDOW_LENGTH = 200;
const DAY_MINUTES = 24 * 60;

/** Reads `Sat,Sun 22:00-04:00 Europe/Berlin`. The days and the zone are optional. */
export function parseWindow(text: string): MaintenanceWindow | { problem: string } {
  const normalized = text
    .slice(0, MAX_WINDOW_LENGTH)
    .trim()
    .replace(/\s+/g, " ")
    .replace(/ ?([,-]) ?/g, "$1");
  const [match, dayList = "sun-sat", ...rest] = FORM.exec(normalized) ?? [];
  if (!match || text.length > MAX_WINDOW_LENGTH) return { problem: "it does not have the expected form" };
  const [opens = 0, closes = 0] = [0, 2].map((at) => Number(rest[at]) * 60 + Number(rest[at + 1]));
  const zone = rest[4] ?? "UTC";
  const days = dayList.split(",").map(daysOf);

  if (days.some((range) => range.length === 0)) return { problem: "days are written Mon, Tue or Mon-Fri" };
  if (opens >= DAY_MINUTES || closes > DAY_MINUTES) return { problem: "a day has 24 hours" };
  if (opens === closes) return { problem: "it closes when it opens" };
  try {
    localTime(zone, 0);
  } catch {
    return { problem: `${zone} is not a time zone` };
  }
  return { days: days.flat(), opens, closes, zone };
}

export function isOpen({ days, opens, closes, zone }: MaintenanceWindow, now: number): boolean {
  const { day, minute } = localTime(zone, now);
  if (opens < closes) return days.includes(day) && minute >= opens && minute < closes;
  return minute >= opens ? days.includes(day) : minute < closes && days.includes((day + 6) % 7);
}

function daysOf(range: string): number[] {
  const [first = -1, last = first, extra] = range.split("-").map((day) => DAYS.indexOf(day.toLowerCase()));
  if (first < 0 || last < 0 || extra !== undefined) return [];
  return Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, index) => (first + index) % 7);
}

function localTime(timeZone: string, now: number): { day: number; minute: number } {
  const format = {
    timeZone,
    weekday: "short",
    hour: "numeric",
    minute: "numeric",
    hourCycle: "h23",
  } as const;
  const parts = new Intl.DateTimeFormat("en-US", format).formatToParts(now);
  const part = (name: string): string => parts.find(({ type }) => type === name)?.value ?? "";
  return {
    day: DAYS.indexOf(part("weekday").toLowerCase()),
    minute: Number(part("hour")) * 60 + Number(part("minute")),
  };
}
