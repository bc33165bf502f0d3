import type { SourceType } from "../../interfaces/source-type";
import { CalendarListener } from "./listener";
import { type CalendarSpec, readCalendar } from "./spec";

/** Emits an event at each tick of a schedule. */
export const calendarSource: SourceType<CalendarSpec> = {
  name: "calendar",
  payloadKeys: ["eventTime"],
  read: readCalendar,
  start: ([event], context) => new CalendarListener(context, event),
};
