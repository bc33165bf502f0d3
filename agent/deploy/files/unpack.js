// Joins the parts of each file, checks the digest and unpacks it. Arguments: NAMESPACE FROM TO FILE=SHA256...
// It has no template literals, because Flux would take their placeholders for its own variables.
const { createHash } = require("node:crypto");
const { readdirSync, readFileSync, writeFileSync } = require("node:fs");
const { join, parse } = require("node:path");
const { brotliDecompressSync } = require("node:zlib");

// A kubelet keeps its copy of an immutable ConfigMap for as long as a pod uses it, so the pod must go first.
const DAMAGED =
  "%s does not match its digest. Run `kubectl -n %s delete deployment undrift --cascade=foreground` and " +
  "`kubectl -n %s delete configmap -l undrift.dev/bundle`, and then install again.";

const [namespace, from, to, ...files] = process.argv.slice(1);
for (const [file, digest] of files.map((entry) => entry.split("="))) {
  const parts = readdirSync(from).filter((part) => parse(part).name === file);
  const packed = Buffer.concat(parts.sort().map((part) => readFileSync(join(from, part))));
  if (createHash("sha256").update(packed).digest("hex") !== digest) {
    console.error(DAMAGED, file, namespace, namespace);
    process.exit(1);
  }
  writeFileSync(join(to, file), brotliDecompressSync(packed));
}
