import { createPrivateKey, X509Certificate } from "node:crypto";
import { sha256 } from "../data.ts";

/** Every certificate in a PEM bundle that parses. */
export function certificatesIn(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.flatMap((block) => {
    try {
      return [new X509Certificate(block)];
    } catch {
      return [];
    }
  });
}

export function privateKeyIn(pem: string): string | undefined {
  return /-----BEGIN (\w+ )?PRIVATE KEY-----[^-]+-----END (\w+ )?PRIVATE KEY-----/.exec(pem)?.[0];
}

/** kubeadm's pin: it covers the public key, so it outlives a renewal of the CA's certificate. */
export function publicKeyHash(certificate: X509Certificate): string {
  return `sha256:${sha256(certificate.publicKey.export({ type: "spki", format: "der" }))}`;
}

export function isIssuedBy(certificate: X509Certificate, caBundle: string): boolean {
  return certificatesIn(caBundle).some((ca) => certificate.verify(ca.publicKey));
}

export function matchesKey(certificate: X509Certificate, keyPem: string): boolean {
  try {
    return certificate.checkPrivateKey(createPrivateKey(keyPem));
  } catch {
    return false;
  }
}

export function commonName(certificate: X509Certificate): string | undefined {
  return /^CN=(.*)$/m.exec(certificate.subject)?.[1];
}

export function expiryOf(certificate: X509Certificate): Date {
  return new Date(certificate.validTo);
}
