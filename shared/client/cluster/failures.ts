import { ApiError, ConnectionError, CredentialsError, hasStatus } from "../../kube/errors";
import { messageOf } from "../../util/text";

/** The cluster answers, and has no agent where we looked. */
export class NoAgentError extends Error {}

/** Only a person can put this right, so it is not tried again. */
export class DeadEndError extends Error {}

/** Trying again by ourselves could open a browser tab each time, so a person must ask for it. */
export function isLoginFailure(error: unknown): boolean {
  return error instanceof CredentialsError || hasStatus(error, 401);
}

/** One sentence that names the cause. `place` is the context or the address that was being used. */
export function describeFailure(error: unknown, place: string): string {
  if (hasStatus(error, 401)) return `The cluster of ${place} did not accept your credentials. Log in again.`;
  if (error instanceof ApiError && error.missingRule) {
    return `You lack a permission in ${place}: ${error.missingRule}.`;
  }
  if (error instanceof ConnectionError) return `Cannot reach ${place}: ${error.message}.`;
  if (error instanceof ApiError) return `The cluster of ${place} refused: ${ended(error.message)}`;
  return asSentence(messageOf(error));
}

export function asSentence(text: string): string {
  return ended(text.charAt(0).toUpperCase() + text.slice(1));
}

function ended(text: string): string {
  return /[.?!]$/.test(text) ? text : `${text}.`;
}
