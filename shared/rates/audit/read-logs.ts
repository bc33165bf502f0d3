import { createReadStream } from "node:fs";
import { messageOf } from "../../util/text";
import { decompress } from "../decompress";
import { peek } from "../peek";
import { csvLayoutOf, readCsv } from "./csv-records";
import { decodeLog } from "./decode-log";
import { RequestDeduplicator } from "./deduplicator";
import { isBrokenEvent, parseAuditEntry } from "./entries";
import { JsonRecordScanner, type RecordSink } from "./json-records";
import { type AuditRates, AuditTally } from "./tally";

export interface AuditReport extends AuditRates {
  warnings: string[];
}

export interface LogSource {
  name: string;
  open(): AsyncIterable<Buffer>;
}

/** How much of a file is looked at to tell CSV from JSON. */
const START_LENGTH = 64 * 1024;

const FILE_ERRORS: Readonly<Record<string, string>> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a folder; name the files in it",
  EACCES: "you may not read it",
};

export function logFile(path: string): LogSource {
  return { name: path, open: () => createReadStream(path) };
}

/** Streams the files as if they were one log. Whatever is left out of the counts is named in `warnings`. */
export async function readAuditLogs(
  sources: readonly LogSource[],
  signal?: AbortSignal,
): Promise<AuditReport> {
  const tally = new AuditTally();
  const requests = new RequestDeduplicator((entry) => tally.add(entry));
  const readers: LogReader[] = [];
  for (const source of sources) {
    const reader = new LogReader(source.name, tally, requests);
    readers.push(reader);
    await reader.read(source.open(), signal);
  }
  requests.end();
  const warnings = readers.flatMap((reader) => reader.warnings());
  if (tally.isEmpty) throw new Error(warnings.join(" ") || "The log shows no request that was answered.");
  return { ...tally.rates(), warnings };
}

async function* untilAborted(bytes: AsyncIterable<Buffer>, signal?: AbortSignal): AsyncIterable<Buffer> {
  for await (const chunk of bytes) {
    signal?.throwIfAborted();
    yield chunk;
  }
}

/** Reads one file into the tally, and remembers which of its records were damaged. */
class LogReader implements RecordSink {
  readonly #name: string;
  readonly #tally: AuditTally;
  readonly #requests: RequestDeduplicator;
  readonly #damage = new Map<string, { records: number; firstLine: number }>();
  #events = 0;
  #start = "";
  #brokenGzip = false;

  constructor(name: string, tally: AuditTally, requests: RequestDeduplicator) {
    this.#name = name;
    this.#tally = tally;
    this.#requests = requests;
  }

  async read(bytes: AsyncIterable<Buffer>, signal?: AbortSignal): Promise<void> {
    try {
      const text = decodeLog(decompress(untilAborted(bytes, signal)));
      const { first, all } = await peek(text, START_LENGTH);
      this.#start = first.join("").slice(0, START_LENGTH);
      const layout = csvLayoutOf(this.#start);
      if (layout) return await readCsv(all, layout, this);
      const records = new JsonRecordScanner(this);
      for await (const chunk of all) records.write(chunk);
      records.end();
    } catch (error) {
      signal?.throwIfAborted();
      const code = error instanceof Error && "code" in error ? String(error.code) : "";
      this.#brokenGzip = code.startsWith("Z_");
      if (!this.#brokenGzip)
        throw new Error(`Cannot read ${this.#name}: ${FILE_ERRORS[code] ?? messageOf(error)}.`);
    }
  }

  record(json: unknown, line: number): void {
    const entry = parseAuditEntry(json);
    if (!entry) {
      if (isBrokenEvent(json)) this.damaged(line, "holds an event that is cut short or has no verb");
      return;
    }
    this.#events++;
    if (entry.at === undefined) {
      this.damaged(line, "has no time in ISO 8601, such as 2026-03-01T10:00:00Z");
    } else {
      this.#tally.extendTimeSpan(entry.at);
      this.#requests.add(entry);
    }
  }

  damaged(line: number, cause: string): void {
    const { records = 0, firstLine = line } = this.#damage.get(cause) ?? {};
    this.#damage.set(cause, { records: records + 1, firstLine });
  }

  warnings(): string[] {
    const gzip = this.#brokenGzip ? [`${this.#name} is a damaged gzip file, and was read only in part.`] : [];
    if (this.#events === 0 && this.#isGoogleYaml) {
      return [`${this.#name} is in YAML. Export it again with --format=json.`];
    }
    const damage = Array.from(this.#damage, ([cause, { records, firstLine }]) => {
      const more = records > 1 ? `, with ${records - 1} more like it` : "";
      return `${this.#name}:${firstLine}: a record ${cause}. It is left out${more}.`;
    });
    const nothing = this.#start.trim() ? "holds no Kubernetes audit event, in JSON or CSV" : "is empty";
    return [
      ...(this.#events === 0 && !this.#brokenGzip ? [`${this.#name} ${nothing}.`] : []),
      ...gzip,
      ...damage,
    ];
  }

  get #isGoogleYaml(): boolean {
    return /^protoPayload:/m.test(this.#start);
  }
}
