import assert from "node:assert/strict";
import fc from "fast-check";
import { outstanding, parseCondition } from "../../../shared/features/trigger/language/condition";
import { evaluate } from "../../../shared/features/trigger/language/evaluate";
import { parseExpression } from "../../../shared/features/trigger/language/expression";
import { parseReadPath, readPath } from "../../../shared/features/trigger/language/read-path";
import { parseCron } from "../../../shared/features/trigger/language/schedule";
import { parseWritePath, writePath } from "../../../shared/features/trigger/language/write-path";
import { lintTriggers } from "../../../shared/features/trigger/lint";
import { sensorFunctions } from "../../../shared/template/functions";
import { parseTemplate } from "../../../shared/template/parse";
import { renderTemplate } from "../../../shared/template/render";
import { WorkBudget } from "../../../shared/util/interpreter/budget";
import { EvaluationError, ParseError } from "../../../shared/util/interpreter/errors";
import { anyJson, DEPENDENCY, eventSource, from, SEEDED, sensor } from "./helpers";

/** `FUZZ_RUNS=200000 npx mocha test/unit/trigger/fuzz.test.ts` runs the same sequence for longer. */
const RUNS = { ...SEEDED, numRuns: Number(process.env.FUZZ_RUNS ?? 2000) };
const ROOT = { a: { a: [1, "x", { a: null }, [true]] }, b: "text", c: 12345678901234567891n };

const soup = (tokens, separator = "") =>
  fc
    .array(
      fc.oneof(
        { weight: 30, arbitrary: fc.constantFrom(...tokens) },
        fc.string({ unit: "binary", maxLength: 2 }),
      ),
      { maxLength: 9 },
    )
    .map((parts) => parts.join(separator));
const words = (text) => text.split(" ");
const OPERATORS = words(
  "a b c a.a 1 2.5 'x' \"(\" true nil ( ) [ ] , ? : ?? ?. ! - + * ** / % == != < >= =~ !~ in not and || && matches contains len( \\",
);
const OPERANDS = words('.Input .Input.a.a .Input.b .Input.c .Input.z $ . 1 -1 "x" "%d%s%" nil ( ) |');
const action = fc.tuple(
  fc.constantFrom("", "", "", ...words("if with range else end break $x:= /*")),
  fc.constantFrom("", ...sensorFunctions().keys()),
  fc.array(fc.constantFrom(...OPERANDS), { maxLength: 3 }),
);

const LANGUAGES = {
  "read paths": [
    soup(words('a a a. . . 0 # #( )# ) == % " x [ ] , | @flatten \\ *')),
    (text) => readPath(parseReadPath(text), ROOT, new WorkBudget()),
  ],
  "write paths": [
    soup(words("a a. . 0 -1 : 5000 \\ # __proto__")),
    (text) => writePath(parseWritePath(text), ROOT, 1),
  ],
  conditions: [
    soup(words("a b-c && || ( ) ! &"), " "),
    (text) => outstanding(parseCondition(text), (name) => name === "a"),
  ],
  govaluate: [
    soup(OPERATORS, " "),
    (text) => evaluate(parseExpression(text, "govaluate", ["a", "b", "c"]), ROOT, new WorkBudget()),
  ],
  expr: [
    soup(OPERATORS, " "),
    (text) => evaluate(parseExpression(text, "expr", ["a", "b", "c"]), ROOT, new WorkBudget()),
  ],
  schedules: [
    fc
      .array(fc.constantFrom(...words("* * * * 1 1 2 0 31 */7 5-1 1,2 1/ - jan 99 ?")), {
        minLength: 5,
        maxLength: 5,
      })
      .map((fields) => fields.join(" ")),
    (text) => assert.ok(parseCron(text)(0) > 0),
  ],
  templates: [
    fc
      .tuple(
        fc.array(action, { maxLength: 2 }),
        soup(["", "", "{{end}}", "{{-", "}}"]).map((tail) => tail.slice(0, 7)),
      )
      .map(([actions, tail]) => actions.map((parts) => `{{ ${parts.flat().join(" ")} }}`).join("") + tail),
    (text) => renderTemplate(parseTemplate(text), ROOT, new WorkBudget()),
  ],
};

describe("fuzzing", function () {
  this.timeout(0);

  for (const [language, [texts, run]] of Object.entries(LANGUAGES)) {
    it(`${language} give a result or one of their own faults`, () => {
      let results = 0;
      const property = fc.property(texts, (text) => {
        try {
          run(text);
          results++;
        } catch (error) {
          if (!(error instanceof ParseError || error instanceof EvaluationError)) throw error;
        }
      });
      fc.assert(property, RUNS);
      assert.ok(results > RUNS.numRuns / 200, `only ${results} inputs got past the parser`);
    });
  }

  const backoff = { steps: 2, duration: "1s", factor: 2, jitter: 1 };
  const key = { name: "keys", key: "k" };
  const manifests = [
    sensor({
      template: { serviceAccountName: "runner" },
      dependencies: [
        {
          ...DEPENDENCY,
          transform: { jq: "." },
          filters: {
            data: [{ path: "a", type: "string", value: ["x"] }],
            exprs: [{ expr: "a", fields: [{ name: "a", path: "a" }] }],
            time: { start: "01:00:00", stop: "02:00:00", timezone: "UTC" },
            context: { type: "webhook" },
          },
        },
      ],
      triggers: [
        {
          template: {
            name: "a",
            conditions: "push",
            conditionsReset: [{ byTime: { cron: "* * * * *" } }],
            k8s: { source: { inline: "kind: Pod" }, parameters: [from("a", "b")] },
          },
          retryStrategy: backoff,
          policy: { k8s: { labels: { a: "b" }, backoff } },
        },
        {
          template: {
            name: "b",
            http: {
              url: "http://a",
              headers: { a: "b" },
              secureHeaders: [{ name: "a", valueFrom: { secretKeyRef: key } }],
              payload: [from("a", "b")],
            },
          },
          parameters: [from("a", "http.host")],
          rateLimit: { requestsPerUnit: 1 },
        },
      ],
    }),
    eventSource({
      service: { ports: [{ port: 1 }] },
      webhook: {
        a: { port: "1", endpoint: "/", method: "POST", authSecret: key, filter: { expression: "true" } },
      },
      calendar: {
        b: {
          interval: "1s",
          exclusionDates: ["EXDATE:20190102T150405Z"],
          persistence: { configMap: { name: "a" }, catchup: { enabled: true } },
        },
      },
      resource: {
        c: {
          version: "v1",
          resource: "pods",
          eventTypes: ["ADD"],
          filter: {
            labels: [{ key: "a" }],
            fields: [{ key: "a", value: "b" }],
            createdBy: "2026-01-01T00:00:00Z",
          },
        },
      },
    }),
  ];
  const pathsIn = (value) =>
    typeof value === "object" && value
      ? Object.keys(value).flatMap((name) => [[name], ...pathsIn(value[name]).map((path) => [name, ...path])])
      : [];

  for (const manifest of manifests) {
    it(`a ${manifest.kind} with any value in any place is linted, and never throws`, () => {
      assert.deepEqual(lintTriggers(manifest), []);
      const property = fc.property(fc.constantFrom(...pathsIn(manifest)), anyJson, (path, value) => {
        const broken = structuredClone(manifest);
        path.slice(0, -1).reduce((parent, name) => parent[name], broken)[path.at(-1)] = value;
        for (const lint of lintTriggers(broken)) assert.equal(lint.path[0], "spec");
      });
      fc.assert(property, { ...RUNS, numRuns: RUNS.numRuns / 4 });
    });
  }
});
