import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { type Info, parse } from "csv-parse";
import { COLUMNS } from "./entries";
import { MAX_RECORD_LENGTH, type RecordSink } from "./json-records";

const DELIMITER = /[,;\t]/;
const MAX_TITLE_LINES = 20;

export interface CsvLayout {
  /** Counted from 1. */
  headerLine: number;
  delimiter: string;
}

/** Finds the header of a CSV export. Returns undefined if the text is not one. */
export function csvLayoutOf(start: string): CsvLayout | undefined {
  const [beforeJson = ""] = start.split("{", 1);
  const lines = beforeJson.split(/\r\n|\r|\n/, MAX_TITLE_LINES);
  const index = lines.findIndex((line) =>
    line.split(DELIMITER).some((name) => COLUMNS.identifying.includes(columnFor(name))),
  );
  if (index < 0) return undefined;
  return { headerLine: index + 1, delimiter: DELIMITER.exec(lines[index] ?? "")?.[0] ?? "," };
}

export async function readCsv(
  text: AsyncIterable<string>,
  layout: CsvLayout,
  sink: RecordSink,
): Promise<void> {
  const parser = parse({
    delimiter: layout.delimiter,
    record_delimiter: ["\r\n", "\n", "\r"],
    from_line: layout.headerLine,
    columns: (names: string[]) => names.map(columnFor),
    info: true,
    trim: true,
    max_record_size: MAX_RECORD_LENGTH,
    relax_column_count: true,
    relax_quotes: true,
    skip_empty_lines: true,
    skip_records_with_empty_values: true,
    skip_records_with_error: true,
  });
  parser.on("skip", () => sink.damaged(parser.info.lines, "is not valid CSV"));
  await pipeline(
    Readable.from(text),
    parser,
    async (rows: AsyncIterable<{ record: unknown; info: Info }>) => {
      for await (const { record, info } of rows) sink.record(record, info.lines);
    },
  );
}

/** Ignores case, punctuation, and the time zone that Azure's portal adds to a name. */
function columnFor(heading: string): string {
  const letters = (name: string): string => name.toLowerCase().replace(/\[utc\]|[^a-z]/g, "");
  return [...COLUMNS.identifying, ...COLUMNS.others].find((name) => letters(name) === letters(heading)) ?? "";
}
