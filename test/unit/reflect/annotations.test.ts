import assert from "node:assert/strict";
import fc from "fast-check";
import {
  allowsMirrorIn,
  mirrorStamp,
  REFLECTOR_PREFIX as R,
  readMirrorClaim,
  readSourceRules,
  wantsMirrorIn,
} from "../../../shared/features/reflect/annotations";
import { lintReflector } from "../../../shared/features/reflect/lint";
import { compileNamePattern } from "../../../shared/features/reflect/name-pattern";

const prefixed = (annotations) =>
  Object.fromEntries(Object.entries(annotations).map(([key, value]) => [R + key, value]));
const rulesOf = (annotations) => readSourceRules(prefixed({ "reflection-allowed": "true", ...annotations }));
const listing = (list) => rulesOf({ "reflection-allowed-namespaces": list });

describe("Reflector's pattern lists", () => {
  for (const [list, name, expected] of [
    ["dev-.*", "dev-1", "yes"],
    ["dev", "dev-1", "no"],
    ["dev-*", "dev-1", "no"],
    ["dev-.*?", "dev-1", "no"],
    ["prod", "preprod-2", "no"],
    ["team-a|team", "team-a", "yes"],
    ["team|team-a", "team-a", "no"],
    [" x , dev-\\d+ ,", "dev-12", "yes"],
    [",,", "dev", "no"],
    ["  ", "dev", "yes"],
    ["DEV", "dev", "no"],
    ["(?i)DEV-[A-C]", "dev-b", "yes"],
    ["\\Adev\\z", "dev", "yes"],
    ["^(?!kube-).*", "kube-system", "no"],
    ["^(?!kube-).*", "shop", "yes"],
    [".*(?<!-test)$", "shop-test", "no"],
    ["a{1,3}", "aa", "no"],
    ["(a+)+b", "a".repeat(63), "no"],
  ]) {
    it(`"${list}" on ${name.slice(0, 12)} gives ${expected}`, () => {
      assert.deepEqual(listing(list).problems, []);
      assert.equal(allowsMirrorIn(listing(list), { name, labels: {} }), expected);
    });
  }

  for (const list of [
    "*",
    "(a",
    "[z-a]",
    "(a)\\1",
    "\\p{L}+",
    "[a-z-[aeiou]]",
    "(?>a)",
    "(x{99}){99}",
    "G(?=G(?=G(?=GX)))".replaceAll("G", `(?:${"|".repeat(100)})`),
    "(".repeat(3000),
    "(?=(?=(?=(?=(?=a)))))",
  ]) {
    it(`refuses "${list.slice(0, 24)}"`, () =>
      assert.match(listing(list).problems[0].message, /not a usable/));
  }

  it("finds the same first match as a backtracking engine", () => {
    const { pattern } = fc.letrec((tie) => {
      const atom = fc.oneof(
        { depthSize: "small" },
        fc.constantFrom("a", "b", "-", ".", "[^a]", "\\w"),
        tie("pattern").map((inner) => `(${inner})`),
      );
      const repeated = fc
        .tuple(atom, fc.constantFrom("", "*", "+", "?", "*?", "+?", "??", "{2}"))
        .map((parts) => parts.join(""));
      const check = fc.constantFrom("", "^", "$", "\\b", "(?!ab)", "(?=.*b)", "(?<=a)", "(?<!a.)");
      // Each branch takes a character: engines disagree on loops that match nothing.
      const branch = fc
        .tuple(check, fc.array(repeated, { maxLength: 2 }), fc.constantFrom("a", "."), check)
        .map((parts) => parts.flat().join(""));
      return {
        pattern: fc.array(branch, { minLength: 1, maxLength: 2 }).map((branches) => branches.join("|")),
      };
    });
    let matched = 0;
    const names = fc.array(fc.string({ unit: fc.constantFrom("a", "b", "-"), minLength: 1, maxLength: 6 }), {
      minLength: 8,
    });
    const property = fc.property(
      pattern.filter(({ length }) => length < 200),
      names,
      (source, candidates) => {
        const compiled = compileNamePattern(source, 100_000);
        for (const name of candidates) {
          const expected = new RegExp(source).exec(name)?.[0] === name;
          matched += Number(expected);
          assert.equal(compiled.matches(name), expected, name);
        }
      },
    );
    fc.assert(property, { seed: 4, numRuns: 500 });
    assert.ok(matched > 100, `only ${matched} names matched`);
  });
});

describe("Reflector's annotations", () => {
  it("take only true, in any case, for true", () => {
    const allows = (value) => readSourceRules(prefixed({ "reflection-allowed": value })) !== undefined;
    assert.deepEqual([" TRUE ", "True", "1", "yes", ""].map(allows), [true, true, false, false, false]);
  });

  it("join a list and its selector with or, and the two pairs with and", () => {
    const rules = rulesOf({
      "reflection-allowed-namespaces": "named",
      "reflection-allowed-namespaces-selector": "env=prod, env=dev",
      "reflection-auto-enabled": "true",
      "reflection-auto-namespaces": "named,labelled,other",
    });
    const wants = (name, labels) => wantsMirrorIn(rules, { name, labels });
    assert.equal(wants("named", undefined), "yes");
    assert.equal(wants("labelled", { env: "dev" }), "yes");
    assert.equal(wants("labelled", { env: "prod" }), "no");
    assert.equal(wants("labelled", undefined), "unknown");
    assert.equal(wants("unlisted", { env: "dev" }), "no");
  });

  it("never read a choice that names nothing as a choice of everything", () => {
    assert.equal(rulesOf({ "reflection-allowed-namespaces-selector": "," }).problems.length, 1);
    for (const keys of ["", " , ", "a b"]) {
      assert.equal(
        readSourceRules({ [`${R}reflection-allowed`]: "true", "undrift.dev/reflect-keys": keys }).problems
          .length,
        1,
      );
    }
  });

  it("name a source as NAMESPACE/NAME only", () => {
    const claim = (value) => readMirrorClaim(prefixed({ reflects: value, "auto-reflects": "True" }));
    assert.deepEqual(claim(" infra / tls "), {
      source: { namespace: "infra", name: "tls" },
      automatic: true,
    });
    assert.equal(claim(" "), undefined);
    for (const value of ["tls", "a/b/c", "/tls", "infra/", "infra/%"])
      assert.match(claim(value).message, /NAMESPACE\/NAME/);
  });

  it("are stamped as Reflector stamps them", () => {
    const stamp = (automatic, write, time = "05.120") =>
      mirrorStamp(
        { source: { namespace: "infra", name: "tls" }, automatic },
        "4711",
        new Date(`2026-01-02T03:04:${time}Z`),
        write,
      );
    const common = { reflects: "infra/tls", "reflected-version": "4711" };
    assert.deepEqual(
      stamp(true, "create"),
      prefixed({ ...common, "auto-reflects": "True", "reflected-at": "2026-01-02T03:04:05.1200000+00:00" }),
    );
    assert.deepEqual(
      stamp(false, "update"),
      prefixed({ ...common, "auto-reflects": "False", "reflected-at": "2026-01-02T03:04:05.12+00:00" }),
    );
    assert.equal(stamp(false, "update", "10.000")[`${R}reflected-at`], "2026-01-02T03:04:10+00:00");
  });
});

describe("the lint of Reflector's annotations", () => {
  const lint = (annotations) =>
    lintReflector({ kind: "Secret", metadata: { annotations: prefixed(annotations) } }).map(
      ({ severity, code, path }) => `${severity} ${code} ${path.at(-1).replace(R, "")}`,
    );
  const allowed = { "reflection-allowed": "true" };

  for (const [annotations, expected] of [
    [{ ...allowed, "reflection-auto-enabled": "true", "reflection-auto-namespaces": "dev-.*" }, []],
    [{ "reflection-allowed": true }, ["error UnquotedValue reflection-allowed"]],
    [{ "reflection-allowed": "yes" }, ["warning NotTrue reflection-allowed"]],
    [
      { ...allowed, "reflection-allowed-namespaces": "dev-*" },
      ["warning GlobAsPattern reflection-allowed-namespaces"],
    ],
    [
      { ...allowed, "reflection-allowed-namespaces": "*" },
      ["error InvalidAnnotation reflection-allowed-namespaces"],
    ],
    [{ ...allowed, "reflection-allowed-namespaces": "{{ .Values.targets | join (, }}" }, []],
    [{ "reflection-auto-enabled": "true" }, ["warning NoEffect reflection-auto-enabled"]],
    [{ ...allowed, "reflection-auto-namespaces": "a" }, ["warning NoEffect reflection-auto-namespaces"]],
    [{ reflects: "tls" }, ["error InvalidAnnotation reflects"]],
  ]) {
    it(`${JSON.stringify(annotations)} gives ${expected.join() || "nothing"}`, () =>
      assert.deepEqual(lint(annotations), expected));
  }

  it("looks into a Certificate's secretTemplate", () => {
    const spec = { secretTemplate: { annotations: prefixed({ "reflection-allowed": "1" }) } };
    assert.deepEqual(lintReflector({ kind: "Certificate", spec })[0].path, [
      "spec",
      "secretTemplate",
      "annotations",
      `${R}reflection-allowed`,
    ]);
  });
});
