/** A path, template, expression or schedule cannot be parsed. The message may quote the manifest. */
export class ParseError extends Error {}

/**
 * A path, template, expression or script failed on one event. The message goes into findings and logs, so it
 * never quotes the event. `detail` may quote it, and is shown only to the person who supplied a sample event.
 */
export class EvaluationError extends Error {
  readonly detail: string | undefined;

  constructor(message: string, detail?: string) {
    super(message);
    this.detail = detail;
  }
}
