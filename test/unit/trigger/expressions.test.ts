import assert from "node:assert/strict";
import fc from "fast-check";
import {
  describeCondition,
  outstanding,
  parseCondition,
} from "../../../shared/features/trigger/language/condition";
import { evaluate } from "../../../shared/features/trigger/language/evaluate";
import { parseExpression } from "../../../shared/features/trigger/language/expression";
import { parseCron } from "../../../shared/features/trigger/language/schedule";
import { WorkBudget } from "../../../shared/util/interpreter/budget";
import { ParseError } from "../../../shared/util/interpreter/errors";
import { SEEDED } from "./helpers";

const SCOPE = {
  a: "b",
  c: 10,
  e: false,
  none: null,
  "odd-name": 1,
  body: { id: 4, name: "x-ray", tags: ["p"], big: 12345678901234567891n },
};
const run = (dialect, text) =>
  evaluate(parseExpression(text, dialect, Object.keys(SCOPE)), SCOPE, new WorkBudget());

describe("expressions", () => {
  const truths = {
    govaluate: [
      'a == "b" || c != 10',
      "a == 'b' && !e",
      "c > 9 && c <= 10",
      "1 + 2 * 3 ** 2 == 19",
      "-c + 12 % 5 == -8",
      "a =~ '^b$'",
      "a !~ 'z'",
      "a in ('a', 'b')",
      "a in ('b')",
      "(none ?? 3) == 3",
      "(c > 1 ? 'big' : 'small') == 'big'",
      "((e ? 1) ?? 2) == 2",
      "[odd-name] == 1",
      "odd\\-name == 1",
      "a + c == 'b10'",
      "c != '10'",
      "true || a > 1",
    ],
    expr: [
      "body.id == 4 && body.name != 'x'",
      'body["name"] startsWith "x" and not e',
      "body.name matches `^x-\\w+$`",
      "body.id in [3, 4]",
      "'q' not in body.tags",
      "'id' in body",
      "body.tags[0] == 'p'",
      "len(body.tags) == 1",
      "body.missing == nil",
      "body.missing?.a.b == nil",
      "body.missing ?? 1 == 1",
      "body.constructor == nil",
      "body.tags == ['p']",
      "body.big == 12345678901234567891",
      "body.big != 12345678901234567892",
    ],
  };
  for (const [dialect, texts] of Object.entries(truths)) {
    for (const text of texts) it(`hold in ${dialect}: ${text}`, () => assert.equal(run(dialect, text), true));
  }

  const refused = [
    ["govaluate", "strlen(a) > 1", /function strlen is not supported/],
    ["govaluate", "typo == 1", /typo is none of the names/],
    ["govaluate", "c & 1", /supported operator at "& 1"/],
    ["govaluate", "a =~ '('", /missing closing/],
    ["govaluate", "a ==", /expected a value at the end/],
    ["expr", "all(body.tags, {# == 1})", /function all is not supported/],
    ["expr", "(".repeat(2000), /nested more than 64 deep/],
    ["govaluate", "a > 1", /> cannot be used on a string and a number/],
    ["expr", "body.missing.a", /null has no such field/],
  ];
  for (const [dialect, text, message] of refused)
    it(`refuse in ${dialect}: ${text.slice(0, 30)}`, () => assert.throws(() => run(dialect, text), message));

  it("do arithmetic with the usual precedence", () => {
    const term = fc.array(fc.integer({ min: 0, max: 20 }), { minLength: 1, maxLength: 3 });
    const property = fc.property(
      fc.array(fc.tuple(fc.constantFrom(1, -1), term), { maxLength: 6 }),
      (terms) => {
        const text = `0 ${terms.map(([sign, factors]) => `${sign > 0 ? "+" : "-"} ${factors.join(" * ")}`).join(" ")}`;
        const sum = terms.reduce(
          (total, [sign, factors]) => total + sign * factors.reduce((a, b) => a * b),
          0,
        );
        for (const dialect of ["govaluate", "expr"]) assert.equal(run(dialect, text), sum);
      },
    );
    fc.assert(property, SEEDED);
  });
});

describe("conditions", () => {
  const waitingFor = (text, held) => {
    const rest = outstanding(parseCondition(text), (name) => held.includes(name));
    return rest && describeCondition(rest);
  };

  it("say what must still arrive", () => {
    assert.equal(waitingFor("test-dep && (b || c)", []), "test-dep and (b or c)");
    assert.equal(waitingFor("a || b && c", ["b"]), "a or c");
    assert.equal(waitingFor("a || b && c", ["a"]), undefined);
  });

  for (const text of ["a &", "a b", "!a", "(a", "a || ", "a)"])
    it(`refuse ${text}`, () => assert.throws(() => parseCondition(text), /expected/));

  it("are met exactly when the same boolean expression is true", () => {
    const names = ["a", "b", "c", "e"];
    const { text } = fc.letrec((tie) => ({
      text: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom(...names),
        tie("text").map((inner) => `(${inner})`),
        fc.tuple(tie("text"), fc.constantFrom("&&", " || "), tie("text")).map((parts) => parts.join("")),
      ),
    }));
    const property = fc.property(text, fc.subarray(names), (condition, held) => {
      const scope = Object.fromEntries(names.map((name) => [name, held.includes(name)]));
      assert.equal(
        waitingFor(condition, held) === undefined,
        evaluate(parseExpression(condition, "expr", names), scope, new WorkBudget()),
      );
    });
    fc.assert(property, SEEDED);
  });
});

describe("schedules", () => {
  const next = (text, zone?) =>
    new Date(parseCron(text, zone)(Date.parse("2026-07-18T12:00:00Z"))).toISOString().slice(0, 16);
  const cases = [
    ["* * * * *", undefined, "2026-07-18T12:01"],
    ["5/20 * ? * *", undefined, "2026-07-18T12:05"],
    ["0 9 * * MON-FRI", "Asia/Tokyo", "2026-07-20T00:00"],
    ["CRON_TZ=America/New_York 0 9 * * *", "Asia/Tokyo", "2026-07-18T13:00"],
    ["0 0 1 * wed", undefined, "2026-07-22T00:00"],
  ];
  for (const [text, zone, expected] of cases)
    it(`tick at ${text}`, () => assert.equal(next(text, zone), expected));

  for (const text of [
    "* * * * * *",
    "@hourly",
    "0 0 L * *",
    "61 * * * *",
    "0 0 30 2 *",
    "TZ=Mars/Base * * * * *",
  ]) {
    it(`refuse ${text}`, () => assert.throws(() => parseCron(text), ParseError));
  }
});
