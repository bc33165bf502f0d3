/** Reads ahead by at least `length`, if the source is that long. `all` still starts at the beginning. */
export async function peek<Chunk extends { length: number }>(
  source: AsyncIterable<Chunk>,
  length: number,
): Promise<{ first: Chunk[]; all: AsyncIterable<Chunk> }> {
  const iterator = source[Symbol.asyncIterator]();
  const first: Chunk[] = [];
  let failure: { error: unknown } | undefined;
  try {
    for (let read = 0; read < length; ) {
      const next = await iterator.next();
      if (next.done) break;
      first.push(next.value);
      read += next.value.length;
    }
  } catch (error) {
    // The error is thrown later, so that the caller still gets the chunks that came before it.
    failure = { error };
  }
  async function* all(): AsyncIterable<Chunk> {
    yield* first;
    if (failure) throw failure.error;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return { first, all: all() };
}
