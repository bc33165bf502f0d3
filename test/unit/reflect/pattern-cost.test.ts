import assert from "node:assert/strict";
import fc from "fast-check";
import { RE2JS } from "re2js";
import { matchNamespace, parseNameList } from "../../../shared/features/reflect/namespace-rule";
import { compileNames, matchesName } from "../../../shared/features/reload/names";
import { compilePattern, estimateSize } from "../../../shared/util/pattern";
import { NamespaceQuota } from "../../../shared/util/quota";

const COSTLY = "(.*){1000}(.*){1000}(.*){1000}[0-7].{100}[xy]";
const numbered = (count, entry) => Array.from({ length: count }, (_, n) => entry(n));
const PIECES = String.raw`a b - . .* [ab] [](] [[:alpha:])] \( \Q(\E \Q\E (?s) (abababab) ( (?: ) ) | * + ? {0} {2} {30} {2,9} {3,}`;
const patterns = fc
  .array(fc.constantFrom(...PIECES.split(" ")), { minLength: 1, maxLength: 9 })
  .map((pieces) => pieces.join(""));

function reference(source) {
  try {
    return RE2JS.compile(source);
  } catch {
    return undefined;
  }
}

describe("the cost of a pattern", () => {
  it("is never estimated far below the size of its program", () => {
    const property = fc.property(patterns, (source) => {
      assert.ok((reference(source)?.programSize() ?? 0) <= 2 * estimateSize(source) + 4);
    });
    fc.assert(property, { seed: 1, numRuns: 5000 });
  });

  it("is refused without being compiled", () => {
    const { compile } = RE2JS;
    RE2JS.compile = () => assert.fail("it was compiled");
    try {
      const { patterns, problems } = compileNames(Array(10).fill(COSTLY));
      assert.deepEqual([patterns.length, problems.length], [0, 10]);
      assert.ok(problems[0].startsWith(`"${COSTLY}" repeats too much`));
      for (const source of [".{1000}".repeat(500), "\\pL".repeat(1000), `(?i)${"[B-\\x{1E942}]".repeat(9)}`])
        assert.equal(compilePattern(source).problem, "it repeats too much");
    } finally {
      RE2JS.compile = compile;
    }
  });

  it("leaves room for long lists of names and of ordinary patterns", () => {
    const names = numbered(5000, (n) => `name-${n}`);
    const matcher = compileNames([...names, ...numbered(200, (n) => `app-${n}-config-[a-z0-9]{10}`)]);
    assert.deepEqual(matcher.problems, []);
    assert.ok(matchesName(matcher, "name-4999") && matchesName(matcher, "app-199-config-0123456789"));

    for (const [entries, name] of [
      [names, "name-4999"],
      [numbered(400, (n) => `team-${n}-.*`), "team-399-dev"],
      [numbered(100, (n) => `.*-team-${n}`), "dev-team-99"],
      [[`^(?!(${numbered(40, (n) => `system-${n}`).join("|")})$).*`], "shop"],
    ])
      assert.equal(matchNamespace(parseNameList(entries.join()), { name, labels: {} }), "yes");
  });

  it("names the namespace pattern that would be slow", () => {
    for (const entry of ["(.*){1000}x", "(.?){900}x", ".*(?=(.*){40}x)", `.*[${"b".repeat(1900)}]{9}`])
      assert.ok(parseNameList(`shop,${entry}`).problem?.startsWith(`"${entry.slice(0, 20)}`), entry);
  });

  it("changes no result by the short cuts for names", () => {
    const names = fc.stringMatching(/^[ab-]{0,4}$/);
    const property = fc.property(patterns, fc.array(names, { minLength: 10 }), (entry, candidates) => {
      const [expected, matcher] = [reference(`^${entry}$`), compileNames([entry])];
      if (!expected || matcher.problems.length > 0) return;
      for (const name of candidates) assert.equal(matchesName(matcher, name), expected.test(name), name);
    });
    fc.assert(property, { seed: 2, numRuns: 2000 });
  });
});

describe("a namespace's quota", () => {
  it("refuses the costliest objects of that namespace alone, until there is room again", () => {
    const quota = new NamespaceQuota({ object: 8, namespace: 10 });
    for (const [key, cost] of Object.entries({ large: 6, small: 1, medium: 4 })) quota.charge("a", key, cost);
    quota.charge("b", "large", 6);
    assert.deepEqual([quota.settle("a"), quota.settle("b"), quota.settle("a")], [["large"], [], []]);

    quota.release("a", "medium");
    assert.deepEqual([quota.settle("a"), quota.isRefused("a", "large")], [["large"], false]);
    quota.charge("b", "large", 3);
    assert.deepEqual(quota.settle("b"), ["large"]);
  });
});
