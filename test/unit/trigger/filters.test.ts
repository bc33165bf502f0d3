import assert from "node:assert/strict";
import { filterEvent } from "../../../shared/features/trigger/firing/filter";
import { DEPENDENCY, event, specOf } from "./helpers";

const PAYLOAD = { body: { env: "prod", size: "50", ok: "true", list: ["a"], coded: "aGk=" } };
const data = (path, type, value, more = {}) => ({ path: `body.${path}`, type, value, ...more });

async function verdictOn(filters, { payload = PAYLOAD, time = undefined, ...more } = {}) {
  const [dependency] = specOf({ dependencies: [{ ...DEPENDENCY, filters, ...more }] }).dependencies;
  const result = await filterEvent(dependency, event(payload, time), undefined);
  return result.dropped?.reason ?? ["passed", ...result.warnings].join(", though ");
}

describe("a dependency's filters", () => {
  const missing = data("missing", "string", ["x"]);
  const prod = data("env", "string", ["^pro"]);
  const dev = data("env", "string", ["dev"]);
  const expr = (text) => ({ expr: text, fields: [{ name: "env", path: "body.env" }] });
  const cases = [
    ["an unanchored pattern", { data: [data("env", "string", ["x", "ro"])] }, "passed"],
    ["a pattern that is not found", { data: [dev] }, "data filter on body.env did not match"],
    ["a list, as JSON text", { data: [data("list", "string", ['\\["a"\\]'])] }, "passed"],
    ["a number in a string", { data: [data("size", "number", ["49.5"], { comparator: ">" })] }, "passed"],
    [
      "a number that is too small",
      { data: [data("size", "number", ["50"], { comparator: "<" })] },
      "data filter on body.size did not match",
    ],
    ["a boolean in a string", { data: [data("ok", "bool", ["true"])] }, "passed"],
    [
      "a template",
      { data: [data("coded", "string", ["^hi$"], { template: "{{ b64dec .Input }}" })] },
      "passed",
    ],
    [
      "a missing path",
      { data: [prod, missing] },
      "data filter on body.missing failed: the event has no body.missing",
    ],
    ["a missing path in an or", { data: [missing, prod], dataLogicalOperator: "or" }, "passed"],
    [
      "expressions in an and",
      { exprs: [expr("env == 'prod'"), expr("env == 'x'")] },
      "expr filter env == 'x' did not match",
    ],
    [
      "expressions in an or",
      { exprs: [expr("env == 'x'"), expr("env == 'prod'")], exprLogicalOperator: "or" },
      "passed",
    ],
    ["the context", { context: { type: "webhook", subject: "push" } }, "passed"],
    [
      "another context",
      { context: { type: "webhook", source: "other" } },
      "context filter on source did not match",
    ],
    ["a time at the start", { time: { start: "12:00:00", stop: "13:00:00" } }, "passed"],
    [
      "a time at the stop",
      { time: { start: "11:00:00", stop: "12:00:00" } },
      "time filter 11:00:00 to 12:00:00 did not match",
    ],
    ["a time past midnight", { time: { start: "22:00:00", stop: "12:00:01" } }, "passed"],
    ["a time in a zone", { time: { start: "21:00:00", stop: "21:00:01", timezone: "Asia/Tokyo" } }, "passed"],
  ];
  for (const [name, filters, expected] of cases)
    it(`judge ${name}`, async () => assert.equal(await verdictOn(filters), expected));

  it("pass != only when the value is none of those listed", async () => {
    const filters = { data: [data("env", "string", ["dev", "test"], { comparator: "!=" })] };
    const results = await Promise.all(
      ["prod", "dev", "test"].map((env) => verdictOn(filters, { payload: { body: { env } } })),
    );
    assert.deepEqual(
      results.map((result) => result === "passed"),
      [true, false, false],
    );
  });

  it("pass an event that one kind accepts and another fails on, with a warning", async () => {
    assert.equal(
      await verdictOn({ exprs: [expr("env > 1")], data: [prod] }, { filtersLogicalOperator: "or" }),
      "passed, though expr filter env > 1 failed: > cannot be used on a string and a number",
    );
  });

  it("match a pattern that would hang a backtracking engine", async () => {
    const payload = { body: { env: `${"a".repeat(5000)}!` } };
    assert.match(
      await verdictOn({ data: [data("env", "string", ["^(a+)+$"])] }, { payload }),
      /did not match/,
    );
  });
});
