import "reflect-metadata";
import { KeyObject } from "node:crypto";
import { Pkcs10CertificateRequestGenerator } from "@peculiar/x509";

/** Slow to load, so import it only when something has to be signed. */

const P256 = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

export async function createRequest(
  commonName: string,
  organization: string,
): Promise<{ request: string; key: string }> {
  const keys = await crypto.subtle.generateKey(P256, true, ["sign", "verify"]);
  const request = await Pkcs10CertificateRequestGenerator.create({
    name: [{ O: [organization] }, { CN: [commonName] }],
    keys,
    signingAlgorithm: P256,
  });
  const key = KeyObject.from(keys.privateKey).export({ type: "sec1", format: "pem" }).toString();
  return { request: `${request.toString("pem")}\n`, key };
}
