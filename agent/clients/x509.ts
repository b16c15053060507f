import { sha256 } from "../lib/data.ts";
import "reflect-metadata";
import { createPrivateKey, randomBytes } from "node:crypto";
import * as x509 from "@peculiar/x509";
import { isIp } from "../lib/cidr.ts";
import { type Pair, type Profile, publicKeyOf, SERIAL_PREFIX, USAGES } from "./certificates.ts";

/** Slow to load, so import it only when something has to be signed. */

const P256 = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const RSA = { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" };

const SEQUENCE_TAG = 0x30;

const YEAR_MS = 365 * 86_400_000;
/** So that a machine whose clock is behind accepts a new certificate. */
const SET_BACK_MS = 3_600_000;
/** A CA is hard to replace, so it must outlast the correction of a clock that was ahead when it was made. */
const CA_SET_BACK_MS = YEAR_MS;

/** `key` is a P-256 key in PEM. */
export async function createRequest(commonName: string, groups: string | string[], key: string): Promise<string> {
  const { d, ...publicHalf } = createPrivateKey(key).export({ format: "jwk" });
  const keys = {
    privateKey: await crypto.subtle.importKey("jwk", { ...publicHalf, d }, P256, false, ["sign"]),
    publicKey: await crypto.subtle.importKey("jwk", publicHalf, P256, true, ["verify"]),
  };
  const request = await x509.Pkcs10CertificateRequestGenerator.create({
    // As text, so that the library reads no # or backslash in a name as an escape.
    name: new x509.Name([
      ...[groups].flat().map((group) => ({ O: [{ utf8String: group }] })),
      { CN: [{ utf8String: commonName }] },
    ]),
    keys,
    signingAlgorithm: P256,
  });
  return `${request.toString("pem")}\n`;
}

export interface RequestedNames {
  commonNames: string[];
  organizations: string[];
  names: { type: string; value: string }[];
  /** The hash of the public key. */
  key: string;
}

const ONE_REQUEST =
  /^-----BEGIN CERTIFICATE REQUEST-----\r?\n([A-Za-z0-9+/=\r\n]+)-----END CERTIFICATE REQUEST-----\s*$/;

/**
 * The signer reads the request again with another parser. So nothing is given for a text in which the two could find
 * different requests: one with several blocks, or with several lists of extensions.
 */
export function describeRequest(pem: string): RequestedNames | undefined {
  try {
    const der = Buffer.from(ONE_REQUEST.exec(pem)?.[1] ?? "", "base64");
    // The library would search other bytes for PEM text.
    if (der[0] !== SEQUENCE_TAG) return undefined;
    const { subjectName, attributes, extensions, publicKey } = new x509.Pkcs10CertificateRequest(new Uint8Array(der));
    if (attributes.flatMap(({ values }) => values).length > 1) return undefined;
    const alternatives = extensions.filter((extension) => extension instanceof x509.SubjectAlternativeNameExtension);
    const names = alternatives.flatMap(({ names }) => names.items.map(({ type, value }) => ({ type, value })));
    const key = sha256(new Uint8Array(publicKey.rawData));
    return { commonNames: subjectName.getField("CN"), organizations: subjectName.getField("O"), names, key };
  } catch {
    return undefined;
  }
}

export async function createAuthority(commonName: string, key: string): Promise<string> {
  const publicKey = new x509.PublicKey(publicKeyOf(key));
  const name = [{ CN: [commonName] }];
  const { digitalSignature, keyCertSign } = x509.KeyUsageFlags;
  return sign(
    key,
    { backMs: CA_SET_BACK_MS, lifetimeMs: 10 * YEAR_MS },
    {
      subject: name,
      issuer: name,
      publicKey,
      extensions: [
        new x509.BasicConstraintsExtension(true, undefined, true),
        new x509.KeyUsagesExtension(digitalSignature | keyCertSign, true),
        await x509.SubjectKeyIdentifierExtension.create(publicKey),
      ],
    },
  );
}

export function selfSignServer(name: string, key: string): Promise<string> {
  const subject = [{ CN: [name] }];
  return sign(
    key,
    { backMs: SET_BACK_MS, lifetimeMs: YEAR_MS },
    {
      subject,
      issuer: subject,
      publicKey: new x509.PublicKey(publicKeyOf(key)),
      extensions: [new x509.SubjectAlternativeNameExtension([{ type: isIp(name) ? "ip" : "dns", value: name }])],
    },
  );
}

export function issue(profile: Profile, publicKeyPem: string, ca: Pair, lifetimeMs = YEAR_MS): Promise<string> {
  const { commonName, organization, names, usages } = profile;
  const issuer = new x509.X509Certificate(ca.cert);
  const issuerKeyId = issuer.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const publicKey = new x509.PublicKey(publicKeyPem);
  const { digitalSignature, keyEncipherment } = x509.KeyUsageFlags;
  const alternatives = names.map((value) => ({ type: isIp(value) ? ("ip" as const) : ("dns" as const), value }));
  return sign(
    ca.key,
    { backMs: SET_BACK_MS, lifetimeMs },
    {
      subject: [...(organization ? [{ O: [organization] }] : []), { CN: [commonName] }],
      // Go compares names byte by byte, so the issuer's is not passed as text.
      issuer: issuer.subjectName,
      publicKey,
      extensions: [
        new x509.BasicConstraintsExtension(false, undefined, true),
        new x509.KeyUsagesExtension(
          digitalSignature | (publicKey.algorithm.name === RSA.name ? keyEncipherment : 0),
          true,
        ),
        new x509.ExtendedKeyUsageExtension(usages.map((usage) => USAGES[usage])),
        ...(issuerKeyId ? [new x509.AuthorityKeyIdentifierExtension(issuerKeyId)] : []),
        ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(alternatives)] : []),
      ],
    },
  );
}

async function sign(
  keyPem: string,
  { backMs, lifetimeMs }: { backMs: number; lifetimeMs: number },
  fields: Omit<x509.X509CertificateCreateWithKeyParams, "signingKey">,
): Promise<string> {
  const key = createPrivateKey(keyPem);
  const algorithm = key.asymmetricKeyType === "rsa" ? RSA : { ...P256, namedCurve: key.export({ format: "jwk" }).crv };
  const der = new Uint8Array(key.export({ type: "pkcs8", format: "der" }));
  const certificate = await x509.X509CertificateGenerator.create({
    ...fields,
    serialNumber: SERIAL_PREFIX + randomBytes(12).toString("hex"),
    notBefore: new Date(Date.now() - backMs),
    notAfter: new Date(Date.now() + lifetimeMs),
    signingAlgorithm: algorithm,
    signingKey: await crypto.subtle.importKey("pkcs8", der, algorithm, false, ["sign"]),
  });
  return `${certificate.toString("pem")}\n`;
}

/** Another CA's certificate as `signer` issues it, so that whoever trusts `signer` accepts that CA's certificates too. */
export async function crossSign(cert: string, signer: Pair): Promise<string> {
  const [subject, issuer] = [cert, signer.cert].map((pem) => new x509.X509Certificate(pem)) as [
    x509.X509Certificate,
    x509.X509Certificate,
  ];
  const issuerKeyId = issuer.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  return sign(
    signer.key,
    { backMs: CA_SET_BACK_MS, lifetimeMs: 10 * YEAR_MS },
    {
      subject: subject.subjectName,
      issuer: issuer.subjectName,
      publicKey: subject.publicKey,
      extensions: [
        ...subject.extensions,
        ...(issuerKeyId ? [new x509.AuthorityKeyIdentifierExtension(issuerKeyId)] : []),
      ],
    },
  );
}
