import { randomBytes } from "node:crypto";
import { accessSync, constants, existsSync, mkdirSync, renameSync, statSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { cacheDirectory } from "./paths";
import { Child, keepAtExit, removeAtExit } from "./processes";

/** A program that the lab needs is missing. The message says what to install, and needs no stack trace. */
export class SetupError extends Error {}

export function findProgram(name: string, directories = (process.env.PATH ?? "").split(delimiter)) {
  return directories
    .filter(Boolean)
    .map((directory) => join(directory, name))
    .find(isExecutable);
}

function isExecutable(path: string) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

const prefixOf = (spec: string) => join(cacheDirectory(), spec.replace("=", "-"));
const findConda = () => ["micromamba", "mamba", "conda"].map((name) => findProgram(name)).find(Boolean);

/** Whether the package is in the cache already, or there is a conda to install it. */
export function canUseConda(spec: string) {
  return existsSync(prefixOf(spec)) || Boolean(findConda());
}

/**
 * Returns the prefix of a conda-forge package in the user's cache, installing it on first use.
 * `otherwise` tells a user with no conda what else would do.
 */
export async function condaPackage(spec: string, otherwise: string) {
  const prefix = prefixOf(spec);
  if (existsSync(prefix)) return prefix;

  const conda = findConda();
  if (!conda) {
    throw new SetupError(
      `The lab needs ${spec} from conda-forge. Install micromamba (https://mamba.readthedocs.io), ` +
        `mamba or conda, and it is fetched for you. Or ${otherwise}.`,
    );
  }

  // A prefix cannot be moved, so each install has its own, and a link publishes the first that is complete.
  mkdirSync(cacheDirectory(), { recursive: true });
  const attempt = removeAtExit(`${prefix}.${randomBytes(4).toString("hex")}`);
  console.error(`Installing ${spec} from conda-forge into ${cacheDirectory()}. This happens once.`);
  const channel = ["--override-channels", "--channel=conda-forge"];
  const install = new Child(conda, ["create", "--yes", "--quiet", "--prefix", attempt, ...channel, spec]);
  if ((await install.exited) !== 0) {
    throw new SetupError(
      `${install.name} could not install ${spec}. You can ${otherwise}.\n${install.tail()}`,
    );
  }
  if (!existsSync(prefix)) publish(attempt, prefix);
  return prefix;
}

function publish(attempt: string, prefix: string) {
  // A rename also replaces a link whose target was deleted by hand. If two installs publish at once,
  // both are kept, since the first may be in use by then.
  keepAtExit(attempt);
  symlinkSync(attempt, `${attempt}.link`);
  renameSync(`${attempt}.link`, prefix);
}
