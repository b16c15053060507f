import { isIp } from "../../../cidr.ts";
import { askDns } from "../../../clients/dial.ts";
import { getRoute } from "../../../clients/ip.ts";
import { count } from "../../../format.ts";
import type { NodeCheck } from "../../declare.ts";
import type { Exam } from "../../exam.ts";
import { clusterDns, ownPods, waitingContainers } from "../../node/api.ts";
import type { Kubelet } from "../../node/kubelet.ts";
import { configuredKubelet } from "../../node/kubelet.ts";
import { serviceNamed } from "../../node/services.ts";
import { testPod } from "../../node/test-pod.ts";

/** The ends of the chain: what only a real pod can show. */

const NETWORK_FAULT = /dial tcp|i\/o timeout|no such host|x509|proxyconnect|deadline exceeded/;
const DNS_MS = 1500;

export const POD_CHECKS: NodeCheck[] = [
  {
    id: "registry-unreachable",
    verifies: "no pod waits for an image from a registry that the node cannot reach",
    severity: "warning",
    needs: ["credential", "runtime"],
    async run(exam) {
      const stuck = (await waitingContainers(exam)).filter(
        ({ reason, message }) => /ImagePull/.test(reason) && NETWORK_FAULT.test(message),
      );
      return [...Map.groupBy(stuck, ({ image }) => image.split("/")[0])].map(([registry, [first, ...others]]) => ({
        summary: `${count(others.length + 1, "container")} cannot get an image from ${registry}`,
        evidence: [`${first?.pod}: ${first?.message.slice(-300)}`],
        remedy: "Allow that host in the firewall, or give the runtime a proxy, a mirror or the registry's CA.",
      }));
    },
  },
  {
    id: "add-on-failing",
    verifies: "the cluster's own DaemonSets run on this node",
    severity: "warning",
    needs: ["credential", "kubelet"],
    run: async (exam) =>
      (await waitingContainers(exam))
        .filter(({ isAddOn, reason }) => isAddOn && /BackOff|Err/.test(reason))
        .map(({ pod, reason, message }) => ({
          ...(pod.includes("/kube-proxy-") && { severity: "error" as const, breaks: ["kube-proxy" as const] }),
          summary: `the pod ${pod} is in ${reason}`,
          evidence: [message.slice(0, 300)],
          remedy: `See \`kubectl logs --previous -n ${pod.replace("/", " ")}\`.`,
        })),
  },
  {
    id: "pod-cannot-start",
    verifies: "a test pod starts and gets an address",
    breaks: ["pods"],
    needs: ["pods"],
    async run(exam) {
      const pod = await testPod(exam);
      if (!pod || ("address" in pod && pod.address)) return undefined;
      const why = "complaint" in pod ? pod.complaint : "it runs, but has no address";
      return {
        summary: `no pod can start on this node: ${why.slice(-200)}`,
        evidence: [`a test pod: ${why}`],
        remedy: "Correct what that names. See `journalctl -u kubelet -u containerd`.",
      };
    },
  },
  {
    id: "cluster-dns-mismatch",
    verifies: "pods are given the address of the cluster's DNS Service",
    breaks: ["dns"],
    needs: ["credential"],
    async run(exam) {
      const [kubelet, dns] = await Promise.all([configuredKubelet(exam), clusterDns(exam)]);
      const given = kubelet?.settings.clusterDNS ?? [];
      if (!kubelet || !dns || given.some((ip) => dns.addresses.includes(ip))) return undefined;
      // A cache on the node has an address of its own.
      if (given[0] && isIp(given[0]) && !(await askDns(given[0], apiName(kubelet), DNS_MS))) return undefined;
      return {
        needs: [],
        summary: `pods are given ${given.join(", ") || "no cluster DNS server"}, but the cluster's DNS is at ${dns.addresses.join(", ")}`,
        evidence: [`${kubelet.source} sets clusterDNS`],
        remedy: `Set clusterDNS to ${dns.addresses[0]}, restart the kubelet, and re-create the pods.`,
      };
    },
  },
  {
    id: "cluster-dns-down",
    verifies: "a pod stands behind the cluster's DNS Service",
    severity: "warning",
    needs: ["node", "pods", "kube-scheduler", "kube-controller-manager", "dns"],
    async run(exam) {
      if ((await clusterDns(exam))?.ready !== false) return undefined;
      return {
        summary: "the cluster's DNS has no ready pod",
        evidence: ["the Service kube-system/kube-dns has no endpoint"],
        remedy: "See `kubectl -n kube-system describe pods -l k8s-app=kube-dns`.",
      };
    },
  },
  {
    id: "dns-failing",
    verifies: "a pod can resolve a Service's name",
    breaks: ["dns"],
    needs: ["dns", "pods"],
    async run(exam) {
      const [kubelet, dns] = await Promise.all([configuredKubelet(exam), clusterDns(exam)]);
      const server = kubelet?.settings.clusterDNS[0];
      if (!kubelet || !server || !dns?.ready) return undefined;
      const name = apiName(kubelet);
      const [fromHost, fromPod] = await Promise.all([askDns(server, name, DNS_MS), askFromPod(exam, server, name)]);
      const fault = fromPod ? fromPod.fault : fromHost;
      if (!fault) return undefined;
      if (!fromPod && !(await getRoute(server)))
        throw new Error("there is no test pod, and the host has no route to Services");
      if (fault === "ENOTFOUND")
        return {
          summary: `the cluster's DNS does not know ${name}`,
          evidence: [`${kubelet.source} has clusterDomain: ${kubelet.settings.clusterDomain}`],
          remedy: "Give the kubelet the domain that is in CoreDNS's Corefile.",
        };
      const proxied =
        (await serviceNamed(exam, "kube-proxy")) ||
        (await ownPods(exam)).some(({ metadata }) => /^(kube-proxy|cilium|kube-router)/.test(metadata.name));
      const evidence = [`${name} from ${fromPod ? "a test pod" : "the host"}: ${fault}`];
      if (!fromHost)
        return {
          summary: `pods cannot reach the cluster's DNS at ${server}, though the host can`,
          evidence,
          remedy: "Check the pod network's routes, the FORWARD rules and any NetworkPolicy.",
        };
      return {
        severity: proxied ? "error" : "warning",
        summary: `the cluster's DNS at ${server} does not answer this node`,
        evidence: [...evidence, proxied ? "the Service has ready pods" : "no kube-proxy runs here"],
        remedy: "Check kube-proxy on this node, and that the pod network reaches the node where CoreDNS runs.",
      };
    },
  },
];

function apiName({ settings }: Kubelet): string {
  return `kubernetes.default.svc.${settings.clusterDomain || "cluster.local"}`;
}

/** The pause image has no programs, so the agent itself asks, from the pod's network namespace. */
async function askFromPod(exam: Exam, server: string, name: string): Promise<{ fault?: string } | undefined> {
  const pod = await testPod(exam).catch(() => undefined);
  if (!pod || !("pid" in pod) || !pod.pid) return undefined;
  const args = [`--net=/proc/${pod.pid}/ns/net`, process.execPath, "ask-dns", "--", server, name];
  const { ok, stdout } = await exam.probe.run("nsenter", args, exam.signal);
  return ok ? { fault: stdout || undefined } : undefined;
}
