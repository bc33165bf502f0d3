import { join } from "node:path";
import { VERSION } from "../../shared/util/version";
import { PROJECT_ROOT } from "../lab";

const inRelease = (name) => join(PROJECT_ROOT, "release", name);

/** What `npm run package` makes. */
export const RELEASE = {
  chart: inRelease(`undrift-chart-${VERSION}.tgz`),
  tarball: inRelease(`undrift-${VERSION}.tgz`),
  vsix: inRelease(`undrift-${VERSION}.vsix`),
  manifests: inRelease("install.yaml"),
};
