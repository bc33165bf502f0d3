/** Whether the whole text fits a glob in which only `*` and `?` are special. */
export function matchesGlob(glob: string, text: string): boolean {
  let inGlob = 0;
  let inText = 0;
  // Only the last star is ever tried again, which keeps the time at most quadratic.
  let star: { inGlob: number; inText: number } | undefined;
  while (inText < text.length) {
    if (glob[inGlob] === "*") {
      star = { inGlob: ++inGlob, inText };
    } else if (glob[inGlob] === "?" || glob[inGlob] === text[inText]) {
      inGlob++;
      inText++;
    } else if (star) {
      inGlob = star.inGlob;
      inText = ++star.inText;
    } else {
      return false;
    }
  }
  return /^\**$/.test(glob.slice(inGlob));
}
