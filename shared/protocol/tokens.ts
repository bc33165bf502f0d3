// A resync token is any text. A suffix can say how the agent is to answer it.

const IN_EVENT = "-by-event";

/** Asks for the answer in an Event, for a user who cannot read the stream. Other resyncs record no Event. */
export function withEventAnswer(token: string): string {
  return `${token}${IN_EVENT}`;
}

export function isAnsweredInEvent(token: string): boolean {
  return token.endsWith(IN_EVENT);
}

/** Records how many agents were asked, so that a client can wait for all of their answers. */
export function withExpectedAnswers(agents: number, token: string): string {
  return agents > 1 ? `${token}-to-${agents}` : token;
}

export function expectedAnswers(token: string): number {
  return Number(/-to-(\d+)$/.exec(token)?.[1] ?? 1);
}
