import { createECDH, createPrivateKey } from "node:crypto";

// For samples that a seeded test damages: with fresh keys, one seed would give other inputs in each run.
// Both certificates are valid from 2020 to 2120.

export const ca = {
  cert: `-----BEGIN CERTIFICATE-----
MIIBODCB3qADAgECAhEA6DM9I5lTqHuxugLwDVTIcTAKBggqhkjOPQQDAjASMRAw
DgYDVQQDEwdUZXN0IENBMCAXDTIwMDEwMTAwMDAwMFoYDzIxMjAwMTAxMDAwMDAw
WjASMRAwDgYDVQQDEwdUZXN0IENBMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE
VQ9HEAPz35fD31Bqx5f2ch+xoft7j2+D0iRJimXIjiQTYJPXAS5QmnNxXL0LAKPM
D/S1wBs/+hlqsfsycDa45qMTMBEwDwYDVR0TAQH/BAUwAwEB/zAKBggqhkjOPQQD
AgNJADBGAiEAsL78DIzXDB2L7oCYDwiMuxFJsPs0nvhaKJCD7laAb24CIQCWqqop
BRDx4i8KGJalEVP+mn0LxIot8IzLyfKWo0ZZjw==
-----END CERTIFICATE-----
`,
};

export const client = {
  cert: `-----BEGIN CERTIFICATE-----
MIIBOTCB4KADAgECAhBf5I0NIxrbA7tPDEPww4GmMAoGCCqGSM49BAMCMBIxEDAO
BgNVBAMTB1Rlc3QgQ0EwIBcNMjAwMTAxMDAwMDAwWhgPMjEyMDAxMDEwMDAwMDBa
MBIxEDAOBgNVBAMTB2t1YmVsZXQwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAARv
8DuUkkHOHa3UNRnmlg4KhbQaaaBcMoEDqivOFZTKFjxPdTpVvwHcU/bAsMfu54tA
xv99JaluIoK5ic73HBRKoxYwFDASBgNVHREECzAJggdrdWJlbGV0MAoGCCqGSM49
BAMCA0gAMEUCIQDpI7QSbWAGmJ/EPSrYOQgpL5Y76+QgaMdOjE+eREzu6wIgHHTR
xt8yFT2EmPtRjMj74gOHIsTfU/aCRrfLnMAY0I0=
-----END CERTIFICATE-----
`,
  key: p256Key(Buffer.alloc(32, 1)),
};

function p256Key(scalar: Buffer): string {
  const curve = createECDH("prime256v1");
  curve.setPrivateKey(scalar);
  const point = curve.getPublicKey();
  const [d, x, y] = [scalar, point.subarray(1, 33), point.subarray(33)].map((part) => part.toString("base64url"));
  const key = createPrivateKey({ format: "jwk", key: { kty: "EC", crv: "P-256", d, x, y } });
  return key.export({ type: "pkcs8", format: "pem" }).toString();
}
