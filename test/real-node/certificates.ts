import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { temporaryDirectory } from "../lab/processes";

/** One CA for the API server, the kubelet and kube-proxy. */
export class CertificateAuthority {
  readonly #directory = temporaryDirectory("ca");
  readonly own = this.#make("ca", "/CN=lab", []);

  /** A client's certificate, or with `addresses` a server's. */
  issue(name: string, subject: string, addresses: string[] = []) {
    const extensions = [
      "basicConstraints=critical,CA:FALSE",
      ...(addresses.length > 0 ? [`subjectAltName=${addresses.map((address) => `IP:${address}`)}`] : []),
    ];
    const signer = ["-CA", this.own.certFile, "-CAkey", this.own.keyFile];
    return this.#make(name, subject, [...signer, ...extensions.flatMap((one) => ["-addext", one])]);
  }

  #make(name: string, subject: string, args: string[]) {
    const [certFile, keyFile] = ["crt", "key"].map((type) => join(this.#directory, `${name}.${type}`));
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", keyFile];
    execFileSync("openssl", ["req", "-x509", ...key, "-subj", subject, "-out", certFile, ...args], {
      stdio: "pipe",
    });
    return { certFile, keyFile, cert: readFileSync(certFile, "utf8"), key: readFileSync(keyFile, "utf8") };
  }
}
