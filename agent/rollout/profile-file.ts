import { readFileSync, statSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { parseAllDocuments } from "yaml";
import { BUILT_IN_PROFILES, isSameKind } from "../../shared/features/rollout/built-in";
import { type Profile, ProfileError, parseProfiles } from "../../shared/features/rollout/profile";
import { decodeText } from "../../shared/util/decode";

/** The file usually comes from a ConfigMap, which holds at most this much. */
const MAX_FILE_BYTES = 1024 * 1024;

/** Returns the built-in profiles and those in the file, if one is named. An error says where the file is wrong. */
export function loadProfiles(path: string): Profile[] {
  const own = path === "" ? [] : parseProfiles(readYaml(path));
  const builtIn = BUILT_IN_PROFILES.filter((profile) => !own.some((one) => isSameKind(one, profile)));
  return [...parseProfiles(builtIn), ...own];
}

export function withoutBuiltIn(profiles: readonly Profile[]): Profile[] {
  const builtIn = parseProfiles(BUILT_IN_PROFILES);
  return profiles.filter((profile) => !builtIn.some((one) => isDeepStrictEqual(one, profile)));
}

function readYaml(path: string): unknown {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new ProfileError("there is no such file");
  if (stats.size > MAX_FILE_BYTES) throw new ProfileError("the file is larger than 1 MiB");

  // YAML counts a lone carriage return as a line ending, and the parser does not.
  const text = decodeText(readFileSync(path)).replace(/\r(?!\n)/g, "\n");
  const documents = [...parseAllDocuments(text, { merge: true })].map((document) => {
    const [error] = document.errors;
    if (error) throw new ProfileError(error.message.split("\n", 1)[0]?.replace(/:$/, ""));
    return document.toJS() ?? [];
  });
  return documents.length === 1 ? documents[0] : documents.flat();
}
