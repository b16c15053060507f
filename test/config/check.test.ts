import { describe, expect, test } from "bun:test";
import { parseDocument } from "../../agent/config/document.ts";
import { secretsIn } from "../../agent/config/secrets.ts";
import { check, DIGEST, errorsOf, TOKEN, WORKER } from "../support/config.ts";

describe("errors", () => {
  test("give the file, the line, the key, what was expected and what was found", () => {
    expect(errorsOf([WORKER, "# MTU\n\n[network]\nmtu = 12"])).toEqual([
      "b.toml:4: network.mtu: expected a whole number from 576 to 65535, but found 12",
    ]);
  });

  test("come all at once and in order, from the schema and the rules alike", () => {
    const text = '[kubelet.flags]\nnode-ip = "x"\n[node]\nname = "-"\nsubnets = [\n  "10.0.0.0/8",\n  "ten",\n]';
    expect(errorsOf(text).map((error) => error.split(": ", 2).join(" "))).toEqual([
      "a.toml:2 kubelet.flags.node-ip",
      "a.toml:4 node.name",
      "a.toml:7 node.subnets[1]",
    ]);
  });

  test.each([
    ["the source that won", ['node.name = "a"', '\nnode.name = "-"', 'node.interface = "e"'], "b.toml:2: node.name"],
    ["a key in capitals", '[NODE]\nName = "-"', "a.toml:2: node.name"],
    ["a label beside its twin in capitals", '[node.labels]\nPool = "a"\npool = "-"', "a.toml:3: node.labels.pool"],
    ["a flag with dashes", '[kubelet.flags]\nv = 1\n"--node_ip" = "x"', "a.toml:3: kubelet.flags.node-ip"],
    ["a list written as its item", '\nnode.taints = "x"', "a.toml:2: node.taints"],
    ["the table of a missing key", '\n[artifacts.tool]\nurls = "https://a.test/t"', "a.toml:2: artifacts.tool.sha256"],
  ])("point at %s", (_what, texts, place) => {
    expect(errorsOf(texts)).toEqual([expect.stringContaining(`${place}: `)]);
  });

  test.each([
    ['join.endpiont = "a"', 'did you mean "endpoint"?'],
    ['join.ca-hash = "a"', 'did you mean "ca_hash"?'],
    ["[kube-proxy]", 'did you mean "kube_proxy"?'],
    ['token = "a"', 'did you mean "token" under [join]?'],
    ['network.pod_cidr = "a"', 'did you mean "pod_cidr" under [kubernetes]?'],
    ['[node]\nrole = "worker"', "at the top of the file"],
    ["kubelet.maxPods = 9", "go under [kubelet.config]"],
    ["[runtime.registries.docker.io]", "a host with dots needs quotes"],
    ['node.labels.example.com = "a"', "a key with dots needs quotes"],
    ["proxy.zzz = 1", "expected one of http, https, no_proxy"],
    ["__proto__ = 1", "unknown key"],
    ["join.endpoint = 10.0.0.1:6443", "(text needs quotes)"],
    ["network.masquerade = True", "lower case"],
    ["// exported", "remove this comment"],
    ["export kube_node_ip=10.0.0.5", "every name is in capitals"],
    ["```toml", "Markdown fence"],
    ["node.name = “a”", "curly quotes"],
    ["[node]\n[node]", "a.toml:2: not valid TOML"],
    ['[node]\nname = "a"\nNAME = "b"', "node.name is set twice"],
    ['kubelet.flags = { v = 1, "--v" = 2 }', "kubelet.flags.v is set twice"],
    ['[runtime.registries."A.test"]\n[runtime.registries."a.test"]', "is set twice"],
  ])("%j gets the help %j", (text, help) => {
    expect(errorsOf(text)).toEqual([expect.stringContaining(help)]);
  });
});

describe("values", () => {
  const read = (key, value) =>
    key.split(".").reduce((table, name) => table[name], check(`${key} = ${JSON.stringify(value)}`).config);

  test.each([
    ["join.endpoint", "10.0.0.10", "https://10.0.0.10:6443"],
    ["join.endpoint", " HTTPS://Api.Test/ ", "https://api.test:443"],
    ["join.endpoint", "[fd00::10]:7443", "https://[fd00::10]:7443"],
    ["join.endpoint", "[fd00:0:0::10]", "https://[fd00::10]:6443"],
    ["join.token", ` ${TOKEN.toUpperCase()}\n`, TOKEN],
    ["join.ca_hash", DIGEST.toUpperCase(), [`sha256:${DIGEST}`]],
    ["join.timeout", "1H 30m", 5_400_000],
    ["join.timeout", "250ms", 250],
    ["join.timeout", "Forever", Infinity],
    ["kubernetes.version", "V1.34.3", "1.34.3"],
    ["kubernetes.pod_cidr", "10.244.0.5/16, FD00:0::/56", ["10.244.0.0/16", "fd00::/56"]],
    ["node.taints", "a=b:noschedule", [{ key: "a", value: "b", effect: "NoSchedule" }]],
    ["host.bin_dir", "/opt//bin/", "/opt/bin"],
    ["network.provider", "Bridge", "bridge"],
    ["proxy.no_proxy", "a.test, .b.test,", ["a.test", ".b.test"]],
    ["artifacts.kubelet.sha256", `SHA256:${DIGEST}`, DIGEST],
  ])("%s = %j is read as %j", (key, written, meant) => {
    expect(read(key, written)).toEqual(meant);
  });

  test.each([
    ["join.endpoint", "http://a.test"],
    ["join.endpoint", "a.test:65536"],
    ["join.endpoint", "010.0.0.1"],
    ["join.endpoint", "fd00::10"],
    ["join.timeout", 5],
    ["join.ca", "ca.crt"],
    ["kubernetes.version", "1.34"],
    ["kubernetes.version", "1.034.1"],
    ["node.name", "under_score"],
    ["node.name", "a".repeat(64)],
    ["node.ip", ["10.0.0.1", "10.0.0.2"]],
    ["node.labels.pool", "two words"],
    ["node.taints", "a=b"],
    ["host.bin_dir", "/opt/my bin"],
    ["host.unmanaged", "/etc/../x"],
    ["kubelet.flags.v", "1\n2"],
    ["download.stall_timeout", "0s"],
    ["artifacts.tool.programs", "../x"],
    ["artifacts.tool.headers.X", "a\r\nb: c"],
    ["artifacts.kubelet.checksum_urls", "http://a.test/sums"],
  ])("%s = %j is refused", (key, value) => {
    expect(errorsOf(`${key} = ${JSON.stringify(value)}`)).toEqual([expect.stringContaining(`:1: ${key}: expected `)]);
  });

  test("indentation, blank lines and letter case change nothing", () => {
    const typed = WORKER.toUpperCase().replace(/^/gm, "\n\t  ");
    expect(check(typed)).toEqual(check(WORKER));
  });

  test("tables merge key by key in any spelling, and lists are replaced", () => {
    const { node, kubelet, runtime } = check([
      'node = { labels = { a = "1", b = "1" }, taints = ["a:NoSchedule"] }\nkubelet.flags.v = 1',
      'NODE = { labels = { b = "2" }, taints = [] }\nkubelet.flags."--v" = 2\nruntime.registries."A.test".ca = "/ca"',
      'runtime.registries."a.test".mirrors = "https://m.test"',
    ]).config;
    expect([node.labels, node.taints, kubelet.flags]).toEqual([{ a: "1", b: "2" }, [], { v: 2 }]);
    expect(runtime.registries["a.test"]).toMatchObject({ ca: "/ca", mirrors: ["https://m.test"] });
  });
});

describe("variables", () => {
  test("are filled in where they work, and {{version}} is left for later", () => {
    const { config } = check(`
      node = { name = "n-{{ IP_dashed }}", labels = { arch = "{{arch}}" } }
      kubelet.config.a.b = ["{{ip}}"]
      artifacts.kubelet.urls = "https://a.test/{{ Version }}/{{arch}}"
      runtime.registries."a.test" = { username = "u", password = "{{ip}}{{nope}}" }`);
    expect(config.node).toMatchObject({ name: "n-192-0-2-1", labels: { arch: "amd64" } });
    expect(config.kubelet.config).toEqual({ a: { b: ["192.0.2.1"] } });
    expect(config.artifacts.kubelet.urls).toEqual(["https://a.test/{{version}}/amd64"]);
    expect(config.runtime.registries["a.test"].password).toBe("{{ip}}{{nope}}");
  });

  test.each([
    ["{{hostnme}}", "did you mean {{hostname}}?"],
    ["{{ip-dashed}}", "did you mean {{ip_dashed}}?"],
    ["{{version}}", "there are ip,"],
    ["{{constructor}}", "there are ip,"],
  ])("%s is unknown", (written, help) => {
    expect(errorsOf(`node.name = "${written}"`)).toEqual([expect.stringContaining(`variable ${written}; ${help}`)]);
  });
});

describe("secrets", () => {
  test.each([
    'join.token = "hunter22"',
    'join.token = "hunter22',
    'join.token = "hunter22"\nbroken',
    'join.tokn = "hunter22"',
    'join.ca_hash = "abcdef.hunter22hunter22"',
    'join.client_key = "hunter22"',
    'join.kubeconfig = "clusters: [hunter22"',
    'kube_proxy.token = "hunter22 x"',
    'proxy.http = "user:hunter22@proxy.test"',
    'download.mirror = "ftp://a.test/?signature=hunter22"',
    'artifacts.kubelet.headers = "hunter22"',
    'runtime.registries."a.test".password = "hunter22\\n"',
  ])("the error for %j does not echo one", (text) => {
    expect(errorsOf(text)).toEqual([expect.not.stringContaining("hunter22")]);
  });

  test("are found wherever the config has them, and a key's path is not one", () => {
    const text = `${WORKER}client_key = "/etc/key.pem"
      [proxy]
      http = "http://user:in-url@proxy.test"
      [runtime.registries."a.test"]
      password = "/starts+with+slash"
      [artifacts.kubelet.headers]
      Authorization = "Bearer abc"`;
    const { data } = parseDocument([{ name: "a.toml", text }]);
    expect(secretsIn(data)).toEqual([TOKEN, "in-url", "/starts+with+slash", "Bearer abc"]);
  });
});

test.each([
  ["lists", `kubelet.config.a = ${"[".repeat(20_000)}${"]".repeat(20_000)}`, "limit of 32 levels"],
  ["tables", `kubelet.config${".a".repeat(31)} = 1`, "limit of 32 levels"],
  ["values", `kubelet.config.a = [${"1,".repeat(10_000)}]`, "limit of 10000 values"],
])("too many %s are refused with the limit", (_what, text, limit) => {
  expect(errorsOf(text)).toEqual([expect.stringContaining(limit)]);
});
