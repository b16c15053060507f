import { expect, test } from "bun:test";
import { printable } from "../../agent/cli/output/print.ts";
import { maskedDiff } from "../../agent/lib/masked-diff.ts";
import { hideSecrets, scrub, scrubbed } from "../../agent/lib/secrets.ts";
import { fileKind } from "../../agent/resources/file.ts";
import { tempDirectory } from "../support/directory.ts";
import { render } from "../support/render.ts";

test("a diff of a file with no secrets shows all that changes", () => {
  const diff = maskedDiff({ before: "a: 1\nmaxPods: 110\n", after: "a: 1\nmaxPods: 50\n", secret: false });
  expect(diff).toBe("@@ -1,2 +1,2 @@\n a: 1\n-maxPods: 110\n+maxPods: 50");
});

test("a diff of a secret file shows which key changes, and no value", () => {
  const diff = maskedDiff({ before: '[a]\nuser = "old"\n', after: '[a]\nuser = "new"\n', secret: true });
  expect(diff).toBe("@@ -1,2 +1,2 @@\n [a]\n-user = ********\n+user = ********");
});

test.each([
  ['HTTPS_PROXY="http://u:hunter22@p"', true],
  ['[host."https://u:hunter22@m.test"]', true],
  ["hunter22==", true],
  ['  password = "hunter22"', false],
  ['"password" = "hunter22"', false],
  ['password="hunter22"', false],
  ["password='hunter22'", false],
  ["REGISTRY_PASSWORD=hunter22", false],
  ['  Authorization = [\n    "Token hunter22"\n  ]', false],
  ['  password = """\na\nhunter22"""', false],
  ["password: |\n  a\n\n  hunter22", false],
  ["basicAuth: hunter22", false],
  ["PASS=hunter22", false],
  ["ENCRYPTION_KEY=hunter22", false],
  ["export DB_PASSWORD=hunter22", false],
  ["Environment=A=1 SECRET_KEY_BASE=hunter22", false],
  ["- name: DB_PASSWORD\n  value: hunter22", false],
  ["curl -H 'Authorization: Bearer hunter22'", false],
  ['  "auth": "hunter22",', false],
  ["    - token: hunter22", false],
  ["    client-key-data: hunter22", false],
  ["  --api-token=hunter22 \\", false],
  ['  "--password=hunter22 x"', false],
  ["Environment=HTTP_PROXY=http://u:hunter22@p", false],
  ["-----BEGIN EC PRIVATE KEY-----\nhunter22\n-----END EC PRIVATE KEY-----", false],
])("a diff masks %j, which the config does not know", (before, secret) => {
  // Known secrets outlast the test that gave them, and would do the masking here.
  expect(scrub("hunter22")).toBe("hunter22");
  const diff = maskedDiff({ before, after: "", secret });
  expect(diff).toContain("********");
  expect(diff).not.toContain("hunter22");
});

test.each([
  "  --authorization-mode=Node,RBAC \\",
  "    - --anonymous-auth=false",
  "    - --enable-bootstrap-token-auth=true",
  "  --token-auth-file=/etc/kubernetes/tokens.csv",
  "automountServiceAccountToken: false",
  "  secretName: tls",
  'sandbox_image = "registry.k8s.io/pause:3.10"',
])("a diff shows %j beside a password", (line) => {
  const diff = maskedDiff({
    before: 'password = "hunter22"\n',
    after: `password = "hunter23"\n${line}\n`,
    secret: false,
  });
  expect(diff.split("\n").slice(1)).toEqual(["-password = ********", "+password = ********", `+${line}`]);
});

test("what follows a secret of several lines shows again", () => {
  const after = 'token: |\n  a\nb: 1\npassword = """\nc"""\nd = 2';
  expect(maskedDiff({ before: "", after, secret: false })).toContain(
    "+token: ********\n+********\n+b: 1\n+password = ********\n+********\n+d = 2",
  );
});

test("a secret file of the user's has no diff, not even of its keys", async () => {
  const path = `${tempDirectory()}/a`;
  const resource = render(`files."${path}" = { secret = true, content = "name: value" }`).find(({ id }) => id === path);
  expect(await fileKind.observe(resource, {})).toEqual({ action: "create" });
});

test("secrets that overlap are masked whole", () => {
  hideSecrets(["first-shared", "shared-second"]);
  expect(scrub("a first-shared-second b")).toBe("a ******** b");
});

test.each([
  ["token abcdef.0123456789abcdef!", "token abcdef.********!"],
  ["via http://user:p@ss@proxy.test:3128/a", "via http://user:********@proxy.test:3128/a"],
  ["https://a.test:6443/b@sha256:c", "https://a.test:6443/b@sha256:c"],
  ["worker.0123456789abcdef.example.com", "worker.0123456789abcdef.example.com"],
])("%j is shown as %j", (text, shown) => {
  expect(scrub(text)).toBe(shown);
});

test("known secrets are masked whole and at any depth, unless they are too short to tell from a word", () => {
  hideSecrets(['s3"cr.t', 's3"cr.t-and-more', "pod"]);
  expect(scrubbed({ a: ['a pod, s3"cr.t-and-more, s3"cr.t'] })).toEqual({ a: ["a pod, ********, ********"] });
});

test("text from outside cannot drive the terminal", () => {
  expect(printable("a\x1b[2J\r\tb\n")).toBe("a�[2J�\tb\n");
});
