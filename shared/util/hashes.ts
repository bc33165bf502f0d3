const SHA1_LENGTH = 40;

/** A pod template may hold the SHA-1 of a Secret, and whatever refuses the template may quote it. */
export function withoutHashes(message: string): string {
  return message.replace(/[\da-f]{40,}/g, (hex) => (hex.length === SHA1_LENGTH ? "<hash>" : hex));
}
