import assert from "node:assert/strict";
import * as v from "valibot";
import { parseAllDocuments } from "yaml";
import { countingYaml, FlowSchema, planCounting } from "../../../shared/rates/server/flow-schemas";

const ACCOUNT = { namespace: "no", name: "operator" };
const EVERYTHING = {
  verbs: ["*"],
  apiGroups: ["*"],
  resources: ["*"],
  namespaces: ["*"],
  clusterScope: true,
};
const LEASES = { ...EVERYTHING, resources: ["leases"] };

function schema(name, matchingPrecedence, subject, rule = EVERYTHING, status = undefined) {
  const rules = [{ subjects: [subject], resourceRules: [rule] }];
  const spec = { matchingPrecedence, priorityLevelConfiguration: { name: `${name}-level` }, rules };
  return v.parse(FlowSchema, { metadata: { name }, spec, status });
}

const ACCOUNTS = schema("accounts", 9000, { group: { name: "system:serviceaccounts" } });
const plan = (...others) => planCounting(ACCOUNT, [ACCOUNTS, ...others], "flowcontrol.apiserver.k8s.io/v1");

describe("counting FlowSchemas", () => {
  const subjects = [
    [{ user: { name: "system:serviceaccount:no:operator" } }, "own"],
    [{ group: { name: "system:serviceaccounts:no" } }, "own"],
    [{ serviceAccount: { namespace: "no", name: "*" } }, "own"],
    [{ serviceAccount: { namespace: "other", name: "operator" } }, "accounts"],
    [{ group: { name: "system:nodes" } }, "accounts"],
  ];
  for (const [subject, replaces] of subjects) {
    it(`take the level of "${replaces}" beside a schema for ${JSON.stringify(subject)}`, () => {
      const levels = plan(schema("own", 500, subject)).flowSchemas.map(
        ({ spec }) => spec.priorityLevelConfiguration.name,
      );
      assert.deepEqual(levels, [`${replaces}-level`, `${replaces}-level`]);
    });
  }

  it("pass over a schema whose level does not exist", () => {
    const status = { conditions: [{ type: "Dangling", status: "True" }] };
    assert.equal(
      plan(schema("broken", 500, { user: { name: "*" } }, EVERYTHING, status)).replaces,
      "accounts",
    );
  });

  it("are refused where they would take requests from a schema that comes first", () => {
    assert.throws(
      () => plan(schema("votes", 8999, { user: { name: "*" } }, LEASES)),
      /no free matchingPrecedence/,
    );
    assert.deepEqual(plan(schema("votes", 8998, { user: { name: "*" } }, LEASES)).ahead, ["votes"]);
  });

  it("are written so that Kubernetes' YAML 1.1 reads the same names", () => {
    const [reads] = parseAllDocuments(countingYaml(ACCOUNT, plan()), { version: "1.1" });
    assert.deepEqual(reads.toJS().spec.rules[0].subjects[0].serviceAccount, ACCOUNT);
  });
});
