import { expect, test } from "bun:test";
import { DIGEST } from "../../support/config.ts";
import {
  ca,
  client,
  imported,
  KUBE_ENV,
  KUBELET_CONFIG,
  refusalOf,
  SECRET,
  SHA1,
  TARBALL,
} from "../../support/foreign.ts";

const withLines = (...lines) => ({ "kube-env": `${KUBE_ENV}${lines.join("\n")}\n` });

test("a node's kube-env and kubelet-config give a valid config, less what would stop today's kubelet", async () => {
  const { data, dropped, warnings } = await imported({ "kubelet-config": KUBELET_CONFIG, "kube-env": KUBE_ENV });
  const registry = "eu.registry.example/k8s";
  expect(data).toEqual({
    join: { endpoint: "https://10.0.0.10", ca: ca.cert, client_cert: client.cert, client_key: client.key },
    kubernetes: {
      version: "1.34.3",
      pod_cidr: "10.24.0.0/14",
      service_cidr: "10.27.240.0/20",
      dns_address: "10.27.240.10",
      dns_domain: "cluster.local",
      image_repository: registry,
    },
    node: { labels: { "cloud.google.com/gke-nodepool": "pool-1" } },
    network: { provider: "bridge" },
    kubelet: {
      reserve: "gke",
      volume_plugin_dir: "/home/kubernetes/flexvolume",
      flags: { v: "2", "max-pods": "32" },
      config: {
        authentication: { anonymous: { enabled: false } },
        evictionHard: { "memory.available": "200Mi" },
        featureGates: { RotateKubeletServerCertificate: true },
        kubeReserved: { cpu: "70m" },
      },
    },
    kube_proxy: { token: SECRET },
    node_problem_detector: { enabled: true, token: SECRET },
    runtime: {
      registries: { "docker.io": { mirrors: ["https://mirror.example"] }, "10.1.1.1:5000": { insecure: true } },
    },
    artifacts: {
      "kubernetes-server": { urls: [`https://a.example/${TARBALL}`, `https://b.example/${TARBALL}`], sha1: SHA1 },
      crictl: { version: "1.34.0", sha256: DIGEST },
    },
    archives: {
      "kube-manifests": {
        urls: ["https://a.example/manifests.tar.gz", "http://b.example/manifests.tar.gz"],
        checksum_urls: ["https://a.example/manifests.tar.gz.sha1"],
        directory: "/home/kubernetes/kube-manifests",
        replace: { "gcr.io/google_containers": registry, "k8s.gcr.io": registry, "registry.k8s.io": registry },
      },
    },
  });
  expect(dropped).toEqual([
    "featureGates ExperimentalCriticalPodAnnotation",
    "authentication.x509.clientCAFile",
    "kubeReserved.ephemeral-storage",
    "FEATURE_GATES DynamicKubeletConfig",
    "KUBELET_ARGS --cloud-provider",
    "KUBELET_ARGS --allow-privileged",
    "KUBELET_ARGS --cert-dir",
    "KUBELET_ARGS --experimental-mounter-path",
    "KUBELET_ARGS --node-labels beta.kubernetes.io/fluentd-ds-ready",
    "EXTRA_DOCKER_OPTS --insecure-registry 10.0.0.0/8",
    "ALLOCATE_NODE_CIDRS",
  ]);
  expect(warnings).toContain("kube-env: dropped KUBELET_ARGS --cert-dir: the agent sets it; use [join]");
});

test("a version that is not supported goes with all that was pinned to it", async () => {
  const { data, warnings } = await imported({ "kube-env": KUBE_ENV.replaceAll("v1.34.3", "v1.11.7") });
  expect([data.kubernetes.version, data.artifacts, data.archives]).toEqual([undefined, undefined, undefined]);
  expect(warnings.join("\n")).toMatch(/dropped SERVER_BINARY_TAR_URL, .*CRICTL_VERSION.*: for Kubernetes 1\.11\.7/);
});

test("the version of a TOML source decides which tarball, flags and gates count", async () => {
  const env = withLines("FEATURE_GATES: NodeSwap=true", "KUBELET_TEST_ARGS: --register-schedulable=false");
  expect((await imported(env)).dropped).toEqual(
    expect.arrayContaining(["FEATURE_GATES NodeSwap", "KUBELET_TEST_ARGS --register-schedulable"]),
  );
  const { data } = await imported({ ...env, "own.toml": 'kubernetes.version = "1.33.4"' });
  expect(data.artifacts).toBeUndefined();
  expect(data.kubelet).toMatchObject({
    config: { featureGates: { NodeSwap: true } },
    flags: { "register-schedulable": "false" },
  });
});

test("an older kube-env, with Docker", async () => {
  const { data } = await imported(
    withLines(
      "KUBELET_ARGS: ''",
      "NODE_LABELS: a=b",
      "NODE_TAINTS: gpu=true:NoSchedule",
      "EVICTION_HARD: memory.available<250Mi,nodefs.available<10%",
      "CONTAINER_RUNTIME: docker",
      "DISABLE_DOCKER_LIVE_RESTORE: 'true'",
      "EXEC_AUTH_PLUGIN_URL: https://a.example/plugin",
      `EXEC_AUTH_PLUGIN_SHA1: ${SHA1}`,
    ),
  );
  expect(data).toMatchObject({
    node: { labels: { a: "b" }, taints: ["gpu=true:NoSchedule"] },
    kubelet: { config: { evictionHard: { "memory.available": "250Mi", "nodefs.available": "10%" } } },
    runtime: {
      kind: "docker",
      docker: { "live-restore": false, "insecure-registries": ["10.0.0.0/8", "10.1.1.1:5000"] },
    },
    artifacts: { "gke-exec-auth-plugin": { urls: ["https://a.example/plugin"], sha1: SHA1 } },
  });
});

test("kube-master-certs count on a master alone", async () => {
  const certs = { certs: `SERVICEACCOUNT_KEY: ${btoa(client.key)}\nKUBEAPISERVER_CERT: ${btoa(client.cert)}\n` };
  expect((await imported({ "kube-env": KUBE_ENV, ...certs })).data.pki).toBeUndefined();
  const master = { "kube-env": "KUBERNETES_MASTER: 'true'\nKUBERNETES_MASTER_NAME: master\nCLUSTER_NAME: shop\n" };
  expect(await imported({ ...master, ...certs })).toMatchObject({
    data: {
      role: "control-plane",
      control_plane: { port: 443, extra_names: ["master"], controller_manager: { flags: { "cluster-name": "shop" } } },
      pki: { service_account_key: client.key },
    },
    dropped: ["KUBEAPISERVER_CERT"],
  });
});

test("a digest of digits alone stays text", async () => {
  const { data } = await imported(withLines(`SERVER_BINARY_TAR_HASH: ${"01".repeat(20)}`));
  expect(data.artifacts["kubernetes-server"].sha1).toBe("01".repeat(20));
});

test.each([
  ["CA_CERT: bm90IHBlbQ==", "kube-env: CA_CERT: expected PEM text in base64"],
  ["DNS_SERVER_IP: ten", "kube-env (DNS_SERVER_IP): kubernetes.dns_address: expected an IP address"],
  ["KUBERNETES_MASTER: maybe", "kube-env: KUBERNETES_MASTER: expected true or false"],
  ['KUBELET_ARGS: --v="2', "kube-env: KUBELET_ARGS: a quote is not closed"],
  ["SERVER_BINARY_TAR_HASH: abc", "SERVER_BINARY_TAR_HASH: expected a SHA-1, SHA-256 or SHA-512"],
  [
    "KUBE_MANIFESTS_TAR_URL: http://a.example/m.tgz",
    "KUBE_MANIFESTS_TAR_HASH: missing, and a .sha1 file is trusted only",
  ],
  ["REQUIRE_METADATA_KUBELET_CONFIG_FILE: 'true'", "there is no kubelet-config"],
  ["NETWORK_PROVIDER: Kubenet.", "NETWORK_PROVIDER: expected kubenet or cni or none"],
  ["A:\n\tB: c", "not valid YAML or JSON (it is indented with tabs)"],
  ["A: &a [*a]", "past the limit"],
  [`A: ${"x ".repeat(140_000)}`, "larger than the limit"],
])("refuses a bad value, and names its key (%#)", async (line, message) => {
  expect(await refusalOf(withLines(line))).toContain(message);
});
