/** A path, template, expression or schedule that cannot be read. The message may quote the manifest. */
export class SyntaxFault extends Error {}

/**
 * Something that could not be done with one event. The message reaches findings and logs, so it never
 * quotes the event. `detail` may, and is only for the person who supplied a sample.
 */
export class EventFault extends Error {
  readonly detail: string | undefined;

  constructor(message: string, detail?: string) {
    super(message);
    this.detail = detail;
  }
}
