import { expect } from "bun:test";
import { createHash } from "node:crypto";
import { basename, join } from "node:path";
import { stringify } from "yaml";
import { actionsOf, agentNode, artifactSettings, roleSettings } from "../lab/agent.ts";
import { adminOf } from "../lab/cluster/admin.ts";
import { bridgePods, kubeadmInitCommand } from "../lab/cluster/kubeadm-node.ts";
import { must } from "../lab/command.ts";
import { MIRROR_ROOT } from "../lab/gateway/services.ts";
import { KUBERNETES_VERSION, PAUSE_IMAGE } from "../lab/layout.ts";
import { useLab } from "../lab/shared.ts";
import { createTestCa } from "../support/certificates.ts";
import { KUBELET_CONFIG } from "../support/foreign.ts";

const lab = await useLab();
const RELEASE = `gke/release/v${KUBERNETES_VERSION}-gke.4`;
const REGISTRY = "eu.registry.example/k8s";

/** Publishes `files` under `folder` of a tarball, with a .sha1 file beside it. Gives that digest. */
async function publishTarball(name, folder, files) {
  const path = join(lab.directory(), name);
  await must(["tar", "-h", "-I", "gzip -1", "-cf", path, `--transform=s,.*/,${folder}/,`, ...files]);
  const bytes = await Bun.file(path).bytes();
  const sha1 = createHash("sha1").update(bytes).digest("hex");
  await lab.mirror.publish(`${RELEASE}/${name}`, bytes);
  await lab.mirror.publish(`${RELEASE}/${name}.sha1`, `${sha1}\n`);
  return sha1;
}

async function credentialsFor(cluster) {
  const pair = await cluster.node.sh(`cd $(mktemp -d)
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out crt -days 1 \\
      -subj /O=system:bootstrappers:kubeadm:default-node-token/CN=kubelet -addext basicConstraints=CA:FALSE \\
      -CA /etc/kubernetes/pki/ca.crt -CAkey /etc/kubernetes/pki/ca.key
    base64 -w0 crt; echo; base64 -w0 key`);
  const [KUBELET_CERT, KUBELET_KEY] = pair.split("\n");
  await cluster.kubectl("create", "serviceaccount", "gke-proxy");
  await cluster.kubectl(
    ...["create", "clusterrolebinding", "gke-proxy"],
    ...["--clusterrole=system:node-proxier", "--serviceaccount=default:gke-proxy"],
  );
  const KUBE_PROXY_TOKEN = await cluster.kubectl("create", "token", "gke-proxy");
  return { CA_CERT: btoa(cluster.caPem), KUBELET_CERT, KUBELET_KEY, KUBE_PROXY_TOKEN };
}

const [first, second] = [lab.sequence(), lab.sequence()];

first("a node joins from GCE's kube-env alone, with its programs and images from the server tarball", async () => {
  const cluster = await lab.sharedCluster();
  const mirror = await lab.otherMirror();
  const { kubelet, "kube-proxy": proxy } = lab.artifacts;
  const manifest = join(lab.directory(), "a.yaml");
  await Bun.write(manifest, "image: k8s.gcr.io/pause\n");
  const server = [kubelet.file, proxy.file, join(MIRROR_ROOT, "images/kube-proxy.tar")];
  const [node, credentials, manifestsHash] = await Promise.all([
    agentNode({ ...lab, mirror }, "gke"),
    credentialsFor(cluster),
    publishTarball("manifests.tar.gz", "kubernetes", [manifest]),
    publishTarball("server.tar.gz", "kubernetes/server/bin", server),
  ]);
  const kubeEnv = {
    ...credentials,
    KUBERNETES_MASTER: "false",
    KUBERNETES_MASTER_NAME: cluster.endpoint,
    CLUSTER_IP_RANGE: "10.244.0.0/16",
    DNS_SERVER_IP: cluster.dnsIp,
    NETWORK_PROVIDER: "kubenet",
    SERVER_BINARY_TAR_URL: ["gone/", ""].map((at) => `${mirror.httpsUrl}/${at}${RELEASE}/server.tar.gz`).join(),
    KUBE_MANIFESTS_TAR_URL: `${mirror.url}/${RELEASE}/manifests.tar.gz`,
    KUBE_MANIFESTS_TAR_HASH: manifestsHash,
    KUBE_ADDON_REGISTRY: REGISTRY,
    FEATURE_GATES: "DynamicKubeletConfig=false,RotateKubeletServerCertificate=true",
    EXTRA_DOCKER_OPTS: "--insecure-registry 10.0.0.0/8",
    REQUIRE_METADATA_KUBELET_CONFIG_FILE: "true",
    KUBELET_ARGS: `--v=2 --cloud-provider=gce --network-plugin=kubenet --allow-privileged=true --max-pods=32 --cert-dir=/x --pod-infra-container-image=${PAUSE_IMAGE} --node-labels=beta.kubernetes.io/fluentd-ds-ready=true,cloud.google.com/gke-nodepool=pool-1`,
  };
  const attributes = { "kube-env": stringify(kubeEnv), "kubelet-config": KUBELET_CONFIG };
  const gce = await lab.cloud({ cloud: "gce", ip: node.ip, attributes });
  const settings = { cloud: { provider: "gce", metadata_url: gce.url }, download: { ca: lab.caPem } };
  await node.override(settings);

  await node.startUnit();
  await cluster.runPod(node);
  const { metadata, spec, status } = await cluster.get("node", "gke");
  expect([metadata.labels["cloud.google.com/gke-nodepool"], spec.providerID, status.capacity.pods]).toEqual([
    "pool-1",
    "gce://shop/europe-west4-b/pool-1",
    "32",
  ]);
  expect(await node.sh("systemctl is-active kube-proxy")).toBe("active");
  expect(await node.read("/home/kubernetes/kube-manifests/kubernetes/a.yaml")).toBe(`image: ${REGISTRY}/pause\n`);
  const fetched = (await mirror.requests()).filter(({ path, headers }) => !path.startsWith("/gone/") && !headers.range);
  const names = fetched.map(({ path }) => basename(path)).sort();
  expect(names).toContain("server.tar.gz.sha1");
  expect(names.filter((name) => !name.endsWith(".sha1"))).toEqual([
    expect.stringMatching(/^cni-plugins/),
    "manifests.tar.gz",
    "server.tar.gz",
  ]);
  const journal = await node.journal("node-agent");
  expect(journal).toMatch(/kube-env from gce: dropped .*--allow-privileged/);
  for (const secret of [credentials.KUBE_PROXY_TOKEN, credentials.KUBELET_KEY]) expect(journal).not.toContain(secret);

  await mirror.stop();
  await node.sh("agent import >/root/imported.toml");
  expect(actionsOf(await node.up("--config=/root/imported.toml"))).toEqual(["update mode of /root/imported.toml"]);

  await node.override({ ...settings, kube_proxy: { run: "cluster" } });
  await node.up();
  expect(await node.sh("ctr -n k8s.io images list -q")).toContain(`${REGISTRY}/kube-proxy:v${KUBERNETES_VERSION}`);
  await node.remove();
});

second("an etcd member starts from heat-params, with the certificates that are on its disk", async () => {
  await using node = await agentNode(lab, "magnum");
  const ca = await createTestCa();
  const { cert, key } = await ca.issue([node.ip, "127.0.0.1"]);
  for (const [name, pem] of Object.entries({ "ca.pem": ca.cert, "apiserver.pem": cert, "apiserver-key.pem": key }))
    await node.write(`/srv/ssl/${name}`, pem, 0o600);
  await node.write(
    "/etc/sysconfig/heat-params",
    `KUBE_NODE_IP="${node.ip}"\nTLS_DISABLED="False"\nKUBE_CERTS_PATH="/srv/ssl"\nHTTP_PROXY=""\nNOTE="$(touch /root/ran)"\n`,
  );
  await node.configure({ include: "/etc/sysconfig/heat-params" }, artifactSettings({ etcd: lab.artifacts.etcd }));
  await node.up();
  const flags = `--endpoints=https://${node.ip}:2379 --cacert=ca.pem --cert=apiserver.pem --key=apiserver-key.pem`;
  expect(await node.sh(`cd /srv/ssl; etcdctl ${flags} member list`)).toContain(
    `started, ${node.ip}, https://${node.ip}:2380`,
  );
  expect([await node.exists("/root/ran"), actionsOf(await node.up())]).toEqual([false, []]);
});

second("kubeadm's configs give a control plane and a worker, which leave the pod network to the admin", async () => {
  await using plane = await agentNode(lab, "from-init");
  await using worker = await agentNode(lab, "from-join");
  await kubeadmInitCommand(plane, { serviceCidr: "10.120.0.0/16", tuning: "controllers" });
  await plane.sh("umask 077; agent import /root/kubeadm.yaml >/etc/node-agent/config.toml");
  await plane.override({ artifacts: roleSettings(lab, "control-plane").artifacts });
  await plane.up();
  const admin = adminOf(plane);
  expect((await admin.get("service", "kubernetes")).spec.clusterIP).toBe("10.120.0.1");
  expect(await plane.sh("tr '\\0' '\\n' </proc/$(pidof kube-controller-manager)/cmdline")).toContain(
    "--kube-api-burst=400",
  );

  const { endpoint, caHash } = await admin.joinSettings();
  const bootstrapToken = { apiServerEndpoint: endpoint, token: await admin.createToken(), caCertHashes: [caHash] };
  const joinConfiguration = {
    apiVersion: "kubeadm.k8s.io/v1beta4",
    kind: "JoinConfiguration",
    discovery: { bootstrapToken },
    nodeRegistration: { kubeletExtraArgs: [{ name: "node-labels", value: "pool=old" }] },
  };
  await worker.write("/root/join.yaml", stringify(joinConfiguration), 0o600);
  await worker.configure({ include: "/root/join.yaml" });
  const registered = admin.waitFor(["node", worker.name], "jsonpath={.spec.podCIDR}");
  await Promise.all([worker.up(), registered.then(({ spec }) => bridgePods(worker, spec.podCIDR))]);
  await admin.runPod(worker);
  expect((await admin.get("node", worker.name)).metadata.labels.pool).toBe("old");
  expect([actionsOf(await plane.up()), actionsOf(await worker.up())]).toEqual([[], []]);
});

first("a master's kube-env gives a control plane on port 443, with the keys of kube-master-certs", async () => {
  await using plane = await agentNode(lab, "gce-master");
  const [cert, key, signingKey] = (
    await plane.sh(`cd $(mktemp -d)
      openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out crt -days 400 -subj /CN=shop
      openssl genrsa -traditional -out signing 2048
      for file in crt key signing; do base64 -w0 $file; echo; done`)
  ).split("\n");
  const kubeEnv = {
    KUBERNETES_MASTER: "true",
    KUBERNETES_MASTER_NAME: "shop-master",
    CLUSTER_IP_RANGE: "10.244.0.0/16",
    SERVICE_CLUSTER_IP_RANGE: "10.121.0.0/20",
    NETWORK_PROVIDER: "kubenet",
    CA_CERT: cert,
  };
  await plane.write("/root/kube-env", stringify(kubeEnv), 0o600);
  await plane.write("/root/kube-master-certs", stringify({ CA_KEY: key, SERVICEACCOUNT_KEY: signingKey }), 0o600);
  const { artifacts, kubernetes } = roleSettings(lab, "control-plane");
  await plane.configure({ include: ["/root/kube-env", "/root/kube-master-certs"], artifacts, kubernetes });
  await plane.up();

  const admin = adminOf(plane);
  await admin.runPod(plane);
  const readyByName = ["--server=https://127.0.0.1:443", "--tls-server-name=shop-master", "get", "--raw=/readyz"];
  expect(await admin.kubectl(...readyByName)).toBe("ok");
  expect((await admin.joinSettings()).caPem.trim()).toBe(atob(cert).trim());
  expect((await plane.read("/etc/kubernetes/pki/sa.key")).trim()).toBe(atob(signingKey).trim());
  expect(actionsOf(await plane.up())).toEqual([]);
});
