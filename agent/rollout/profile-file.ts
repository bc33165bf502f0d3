import { readFileSync, statSync } from "node:fs";
import { parseAllDocuments } from "yaml";
import { BUILT_IN_PROFILES, isSameKind } from "../../shared/features/rollout/built-in";
import { type Profile, ProfileError, parseProfiles } from "../../shared/features/rollout/profile";

/** As much as a ConfigMap holds. */
const MAX_FILE_BYTES = 1024 * 1024;

/** The built-in profiles, and those of the file, if one is named. Throws an error that says where it is wrong. */
export function loadProfiles(path: string): Profile[] {
  const own = path === "" ? [] : parseProfiles(readYaml(path));
  const builtIn = BUILT_IN_PROFILES.filter((profile) => !own.some((one) => isSameKind(one, profile)));
  return [...parseProfiles(builtIn), ...own];
}

function readYaml(path: string): unknown {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new ProfileError("there is no such file");
  if (stats.size > MAX_FILE_BYTES) throw new ProfileError("the file is larger than 1 MiB");

  const bytes = readFileSync(path);
  // Windows PowerShell saves text as UTF-16.
  const text = new TextDecoder(bytes[0] === 0xff ? "utf-16le" : "utf-8").decode(bytes);
  const documents = [...parseAllDocuments(text, { merge: true })].map((document) => {
    const [error] = document.errors;
    if (error) throw new ProfileError(error.message.split("\n", 1)[0]?.replace(/:$/, ""));
    return document.toJS() ?? [];
  });
  return documents.length === 1 ? documents[0] : documents.flat();
}
