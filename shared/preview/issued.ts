import { hasStatus } from "../kube/errors";
import { describeRef, refKey } from "../kube/objects";
import { readAnnotations } from "../kube/pod-template";
import { configAnnotationsPath } from "../manifests/lint/declarations";
import { secretNameOf } from "../manifests/match/indirect-locations";
import { SECRET_TEMPLATES } from "../manifests/parse/annotation-blocks";
import { valueAt } from "../util/values";
import { applyOver, asStored, changedFields } from "./apply";
import { asCreated, type Edit } from "./edits";
import { refTo, type TypedObject } from "./objects";
import type { ObjectReader } from "./reader";

/** The fields of a Certificate, an ExternalSecret or a SealedSecret whose effect on its Secret is known. */
const KNOWN_FIELDS =
  /^metadata\.|^spec\.(?:encryptedData|secretTemplate|(?:target\.)?template\.metadata|refreshInterval)\b/;
/** By API group, the kinds whose controller applies manifests that the preview has not been given. */
const APPLIES_MANIFESTS =
  /^(?:(?:helm|kustomize)\.toolkit\.fluxcd\.io\/|argoproj\.io\/\S+ Application(?:Set)?$)/;

/** What other controllers do after the edits: the Secrets that they change, and a sentence for what is not known. */
export async function followControllers(
  edits: readonly Edit[],
  reader: ObjectReader,
): Promise<{ edits: Edit[]; gaps: string[] }> {
  const followed = { edits: [] as Edit[], gaps: [] as string[] };
  const edited = new Set(edits.map(({ object }) => refKey(object)));
  for (const edit of edits) {
    const { object, before, after } = edit;
    const fields = before && after ? changedFields(before, after).map(({ field }) => field) : [];
    const isUnknown = fields.some((field) => !KNOWN_FIELDS.test(field));
    if (APPLIES_MANIFESTS.test(`${object.apiVersion} ${object.kind}`) && (isUnknown || !before || !after))
      followed.gaps.push(
        `What ${describeRef(object)} applies is left out. To include it, give \`undrift diff\` its rendered manifests.`,
      );

    const issuer = after ?? before;
    if (!issuer || !SECRET_TEMPLATES.has(object.kind)) continue;
    const secret = refTo(secretOf(issuer));
    if (isUnknown)
      followed.gaps.push(
        `${describeRef(object)} may now give ${describeRef(secret)} other data. What follows from that is left out.`,
      );
    try {
      const issued = edited.has(refKey(secret)) ? undefined : await editOfSecret(edit, issuer, reader);
      if (issued) followed.edits.push(issued);
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      followed.gaps.push(`You may not read ${describeRef(secret)}, so what follows from it is left out.`);
    }
  }
  return followed;
}

async function editOfSecret(
  edit: Edit,
  issuer: TypedObject,
  reader: ObjectReader,
): Promise<Edit | undefined> {
  const wanted = secretOf(issuer);
  const object = refTo(wanted);
  const previous = edit.before && secretOf(edit.before);
  const isSame = previous?.metadata.name === object.name;
  const before = reader.isCluster ? await reader.get(object) : isSame ? previous : undefined;
  if (!before) return edit.after && { object, after: asCreated(wanted) };
  if (!edit.after) {
    // By default, cert-manager alone leaves its Secret behind.
    const isOwned = reader.isCluster
      ? before.metadata.ownerReferences?.some(({ uid }) => uid === issuer.metadata.uid)
      : issuer.kind !== "Certificate";
    return isOwned ? { object, before } : undefined;
  }

  // A key whose ciphertext stays keeps its value.
  const data = Object.entries(readAnnotations(wanted.data)).map(([key, value]) => [
    key,
    (isSame && valueAt(previous, ["data", key]) === value && valueAt(before, ["data", key])) || value,
  ]);
  const after = applyOver(
    before,
    { ...wanted, data: Object.fromEntries(data) },
    { previous: previous ?? wanted },
  );
  return changedFields(before, after).length > 0 ? { object, before, after } : undefined;
}

/** The Secret as far as its issuer tells. A SealedSecret's ciphertext stands in for each value. */
function secretOf(issuer: TypedObject): TypedObject {
  const { namespace, name } = issuer.metadata;
  const path = configAnnotationsPath(issuer) ?? [];
  const [annotations, labels] = ["annotations", "labels"].map((field) =>
    readAnnotations(valueAt(issuer, [...path.slice(0, -1), field])),
  );
  return asStored(
    {
      metadata: { annotations, labels },
      stringData: readAnnotations(valueAt(issuer, ["spec", "encryptedData"])),
    },
    { apiVersion: "v1", kind: "Secret", namespace, name: secretNameOf(issuer, name) },
  );
}
