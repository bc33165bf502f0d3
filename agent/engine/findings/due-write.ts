/** A write that a dry run did not send. It stays with the report inside the agent, and is not streamed. */
export interface DueWrite {
  /** What the write would do, such as "update the mirror". */
  action: string;
  /** What is wrong until it is sent, such as "mirror is stale". */
  drift: string;
}
