/**
 * The value of `undrift.dev/reloaded`. It goes out in the same write as the stamp, so it tells an agent
 * that crashed, or lost the reply, whether that restart happened and for which content.
 */
export interface Marker {
  count: number;
  digest: string;
}

export function formatMarker({ count, digest }: Marker): string {
  return `${count}.${digest}`;
}

export function parseMarker(text: string | undefined): Marker | undefined {
  const [, count, digest] = /^(\d{1,15})\.([\w-]+)$/.exec(text ?? "") ?? [];
  return digest ? { count: Number(count), digest } : undefined;
}
