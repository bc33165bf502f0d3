import assert from "node:assert/strict";
import { configMap, manifest, secret, until, useLab } from "../../lab";
import { allowing, holds, mirroringTo, reflecting, usePlaces } from "../reflect/objects";

const KEY = ".dockerconfigjson";

describe("a write that the server refuses", () => {
  const lab = useLab();
  const at = usePlaces(lab);

  it("is not sent again while it is invalid, until a resync or a change", async () => {
    const source = await lab.kube.apply(
      secret(`${at.home}/${at.name}`, { [KEY]: "not JSON" }, { annotations: allowing(at.a) }),
    );
    const mark = await lab.audit.mark();
    const extras = {
      type: "kubernetes.io/dockerconfigjson",
      annotations: reflecting(`${at.home}/${at.name}`),
    };
    const mirror = await lab.kube.apply(secret(`${at.a}/${at.name}`, { [KEY]: "{}" }, extras));
    await at.agent.finding(mirror, {
      reason: "Rejected",
      message: /dockerconfigjson.*Correct what the server names/,
    });
    await lab.audit.quiet(at.agent, { during: 2000 });
    assert.equal((await mark.writes(at.agent)).length, 1);

    await lab.kube.annotate(`Namespace ${at.a}`, { "undrift.dev/resync-requested-at": "again" });
    await until(async () => (await mark.writes(at.agent)).length > 1);
    await lab.kube.patch(source, { stringData: { [KEY]: '{"auths":{}}' } });
    await holds(lab, mirror, { [KEY]: '{"auths":{}}' });
  });

  it("is sent again by itself after an admission policy has called it invalid", async () => {
    const admission = (kind, spec) => manifest("admissionregistration.k8s.io/v1", kind, at.name, { spec });
    const rule = { apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] };
    await lab.kube.apply(
      admission("ValidatingAdmissionPolicy", {
        matchConstraints: { resourceRules: [rule] },
        validations: [{ expression: `request.namespace != '${at.b}'`, reason: "Invalid" }],
      }),
    );
    const binding = await lab.kube.apply(
      admission("ValidatingAdmissionPolicyBinding", { policyName: at.name, validationActions: ["Deny"] }),
    );
    const probe = `/api/v1/namespaces/${at.b}/configmaps?dryRun=All`;
    await until(() =>
      lab.kube.request("POST", probe, configMap("probe")).then(
        () => false,
        ({ code }) => code === 422,
      ),
    );

    await lab.kube.apply(configMap(`${at.home}/${at.name}`, { a: "1" }, { annotations: mirroringTo(at.b) }));
    await at.agent.finding(`ConfigMap ${at.b}/${at.name}`, { reason: "Rejected" });
    await lab.kube.delete(binding);
    await holds(lab, `ConfigMap ${at.b}/${at.name}`, { a: "1" });
  });
});
