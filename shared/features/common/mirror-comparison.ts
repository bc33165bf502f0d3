/**
 * The keys in which a mirror differs from its source: those that it lacks, holds with another value, or
 * should not hold at all. Mirroring, reload and the editor's diff all decide "in sync" with this function.
 *
 * The values may be digests, if both sides use the same kind. `isMirrored` says which of the source's keys
 * are copied.
 */
export function differingKeys<Key extends string>(
  source: ReadonlyMap<Key, string>,
  mirror: ReadonlyMap<Key, string>,
  isMirrored: (key: Key) => boolean = () => true,
): Key[] {
  return [...new Set([...source.keys(), ...mirror.keys()])].filter(
    (key) => (isMirrored(key) ? source.get(key) : undefined) !== mirror.get(key),
  );
}
