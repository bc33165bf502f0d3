import type { AST } from "@eslint-community/regexpp";

/** A namespace's name has at most 63 characters. */
const POSITIONS = 64;

/** About how many steps it can take to match a namespace's name. The pattern must be small enough to compile. */
export function stepsToMatch(pattern: AST.Pattern): number {
  return measure(pattern, 1, 1).steps;
}

/**
 * How many steps a part of a pattern can take if it is reached at so many positions of a name, and at how
 * many positions it can end. `searches` is how often the lookarounds around it start.
 */
function measure(node: AST.Node, positions: number, searches: number): { steps: number; positions: number } {
  const sequence = (nodes: readonly AST.Node[], from: number): { steps: number; positions: number } =>
    nodes.reduce(
      (before, part) => {
        const after = measure(part, before.positions, searches);
        return { steps: before.steps + after.steps, positions: after.positions };
      },
      { steps: 0, positions: from },
    );
  const own = positions * searches;
  if (node.type === "Alternative") return sequence(node.elements, positions);
  if (node.type === "CharacterClass") return { steps: own * Math.ceil(node.elements.length / 4), positions };
  if (node.type === "Quantifier") {
    const from = Math.min(POSITIONS, positions + node.max - node.min);
    const copies = Number.isFinite(node.max) ? node.max : node.min + 1;
    const body = sequence(Array(copies).fill(node.element), from);
    return { steps: body.steps + (copies - node.min) * from * searches, positions: body.positions };
  }
  if (!("alternatives" in node)) return { steps: own, positions };

  const isLookaround = node.type === "Assertion";
  const parts = node.alternatives.map((alternative) =>
    isLookaround
      ? measure(alternative, 1, Math.min(POSITIONS, own))
      : measure(alternative, positions, searches),
  );
  const ends = parts.reduce((sum, part) => sum + part.positions, 0);
  return {
    steps: parts.reduce((sum, part) => sum + own + part.steps, 0),
    positions: isLookaround ? positions : Math.min(POSITIONS, ends),
  };
}
