import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { must } from "../command.ts";
import { GATEWAY_IP, GATEWAY_IPV6, LIVE_DIR } from "../layout.ts";

const DIRECTORY = join(LIVE_DIR, "tls");
export const CA_FILE = join(DIRECTORY, "ca.crt");
export const CERT_FILE = join(DIRECTORY, "gateway.crt");
export const KEY_FILE = join(DIRECTORY, "gateway.key");

/** A CA that no node trusts until a test says so, and its certificate for the gateway's addresses and *.lab.test. */
export async function createCertificates(): Promise<void> {
  await mkdir(DIRECTORY, { recursive: true, mode: 0o700 });
  const caKey = join(DIRECTORY, "ca.key");
  const issue = ["openssl", "req", "-x509", "-days", "30", "-nodes", "-newkey", "ec", "-pkeyopt", "group:P-256"];
  await must([...issue, "-subj", "/CN=Lab CA", "-keyout", caKey, "-out", CA_FILE]);
  await must([
    ...[...issue, "-subj", "/CN=Lab gateway", "-keyout", KEY_FILE, "-out", CERT_FILE, "-CA", CA_FILE, "-CAkey", caKey],
    ...["-addext", "basicConstraints=critical,CA:FALSE"],
    ...["-addext", `subjectAltName=IP:${GATEWAY_IP},IP:${GATEWAY_IPV6},DNS:*.lab.test`],
  ]);
}
