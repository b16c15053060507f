import "reflect-metadata";
import { KeyObject } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 86_400_000;

export interface TestCa {
  cert: string;
  /** A certificate for servers and clients alike, valid between two days counted from now. */
  issue(names: string[], days?: [from: number, to: number]): Promise<{ cert: string; key: string }>;
}

/** A throwaway certificate authority. Keys and certificates are PEM. */
export async function createTestCa(): Promise<TestCa> {
  const keys = await generateKeys();
  const ca = await x509.X509CertificateGenerator.createSelfSigned({
    name: `CN=Test CA ${crypto.randomUUID()}`,
    keys,
    signingAlgorithm: ALGORITHM,
    ...validity([-30, 30]),
    extensions: [new x509.BasicConstraintsExtension(true, undefined, true)],
  });
  return {
    cert: `${ca.toString()}\n`,
    async issue(names, days = [-1, 1]) {
      const { publicKey, privateKey } = await generateKeys();
      const leaf = await x509.X509CertificateGenerator.create({
        subject: `CN=${names[0]}`,
        issuer: ca.subject,
        publicKey,
        signingKey: keys.privateKey,
        signingAlgorithm: ALGORITHM,
        ...validity(days),
        extensions: [
          new x509.SubjectAlternativeNameExtension(names.map((value) => ({ type: isIP(value) ? "ip" : "dns", value }))),
        ],
      });
      const key = KeyObject.from(privateKey).export({ type: "pkcs8", format: "pem" }).toString();
      return { cert: `${leaf.toString()}\n`, key };
    },
  };
}

function generateKeys(): Promise<CryptoKeyPair> {
  return crypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
}

function validity([from, to]: [number, number]): { notBefore: Date; notAfter: Date } {
  return { notBefore: new Date(Date.now() + from * DAY_MS), notAfter: new Date(Date.now() + to * DAY_MS) };
}
