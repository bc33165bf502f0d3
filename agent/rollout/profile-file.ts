import { readFileSync, statSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { BUILT_IN_PROFILES, isSameKind } from "../../shared/features/rollout/built-in";
import { type Profile, ProfileError, parseProfiles } from "../../shared/features/rollout/profile";
import { parseProfileText } from "../../shared/features/rollout/profile-text";
import { decodeText } from "../../shared/util/decode";

/** The file usually comes from a ConfigMap, which holds at most this much. */
const MAX_FILE_BYTES = 1024 * 1024;

/** Returns the built-in profiles and those in the file, if one is named. An error says where the file is wrong. */
export function loadProfiles(path: string): Profile[] {
  const own = path === "" ? [] : parseProfileText(readProfileFile(path));
  const builtIn = BUILT_IN_PROFILES.filter((profile) => !own.some((one) => isSameKind(one, profile)));
  return [...parseProfiles(builtIn), ...own];
}

export function withoutBuiltIn(profiles: readonly Profile[]): Profile[] {
  const builtIn = parseProfiles(BUILT_IN_PROFILES);
  return profiles.filter((profile) => !builtIn.some((one) => isDeepStrictEqual(one, profile)));
}

function readProfileFile(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new ProfileError("there is no such file");
  if (stats.size > MAX_FILE_BYTES) throw new ProfileError("the file is larger than 1 MiB");
  return decodeText(readFileSync(path));
}
