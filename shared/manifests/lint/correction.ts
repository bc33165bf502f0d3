import { isScalar } from "yaml";
import type { Lint } from "../../features/common/lint";
import { isEncrypted, type Manifest, rangeOf } from "../parse/manifest";
import type { TextEdit } from "../parse/source-text";

/** The edit that corrects a lint's typo. It changes that word alone, so quotes and comments stay. */
export function correctionOf(manifest: Manifest, { path, typo }: Lint): TextEdit | undefined {
  if (!typo || isEncrypted(manifest.value)) return undefined;
  const { tree, source } = manifest;
  let place: ReturnType<typeof tree.child> = { key: undefined, value: manifest.node };
  for (const step of path) place = tree.child(place?.value, step);
  const node = place?.[typo.part];
  // A name such as `a: b` would need quotes.
  if (!isScalar(node) || !/^[\w./+-]+$/.test(typo.meant)) return undefined;
  const [start, end] = rangeOf(node);
  const word = [...source.text.slice(start, end).matchAll(/[\w./+-]+/g)].find(
    ([text]) => text === typo.written,
  );
  return (
    word && { ...source.span(start + word.index, start + word.index + typo.written.length), text: typo.meant }
  );
}
