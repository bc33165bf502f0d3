import { printable } from "./printable";

const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];
export type LogFormat = "text" | "json";

type LogFields = Readonly<Record<string, string | number | boolean | undefined>>;

/** Messages are fixed, so that they can be searched for. What varies goes in the fields. */
export type Log = Readonly<Record<LogLevel, (message: string, fields?: LogFields) => void>>;

const BARE = /^[\w./:@+-]+$/;

export function createLog(threshold: LogLevel, format: LogFormat, write: (line: string) => void): Log {
  const timestamp = clock();
  const at = (level: LogLevel): Log[LogLevel] => {
    if (LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(threshold)) return () => {};
    return (message, fields) => {
      const head = { time: timestamp(), level, msg: message };
      const line = format === "json" ? JSON.stringify({ ...head, ...fields }) : logfmt(head, fields);
      // JSON leaves some control characters as they are, and a terminal would obey them.
      write(`${printable(line)}\n`);
    };
  };
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

/** A write to a pipe or a file blocks, so the lines of one turn of the event loop are written together. */
export function batched(write: (text: string) => void): { write(line: string): void; flush(): void } {
  let text = "";
  const flush = (): void => {
    if (text) write(text);
    text = "";
  };
  return {
    write(line) {
      if (!text) setImmediate(flush);
      text += line;
    },
    flush,
  };
}

/** Formatting a date costs as much as the rest of a line, and a busy log has many lines in a millisecond. */
function clock(): () => string {
  let last = { at: 0, text: "" };
  return () => {
    const at = Date.now();
    if (at !== last.at) last = { at, text: new Date(at).toISOString() };
    return last.text;
  };
}

function logfmt(...groups: (LogFields | undefined)[]): string {
  const pairs: string[] = [];
  for (const fields of groups) {
    for (const key in fields) {
      const value = fields[key];
      if (value !== undefined)
        pairs.push(`${key}=${BARE.test(String(value)) ? value : JSON.stringify(value)}`);
    }
  }
  return pairs.join(" ");
}
