// The layout of lineage trees, for the dashboard and the report.

/**
 * Give each last descendant a line of its own, from 0, and put each mother midway between her
 * daughters. `gap` lines are left between families. Daughters come before their mothers.
 */
export function layOutTrees(founders, daughtersOf, gap = 0) {
  const lines = new Map();
  let next = 0;
  for (const founder of founders) {
    const [pending, family] = [[founder], []];
    while (pending.length) {
      family.push(pending.pop());
      pending.push(...daughtersOf(family.at(-1)));
    }
    for (const cell of family.reverse()) {
      const below = daughtersOf(cell).map((daughter) => lines.get(daughter));
      lines.set(cell, below.length ? (below[0] + below.at(-1)) / 2 : next++);
    }
    next += gap;
  }
  return { lines, height: Math.max(next - gap, 0) };
}
