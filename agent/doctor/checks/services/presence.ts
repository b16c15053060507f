import { connectKube, refusedWith } from "../../../clients/kube.ts";
import { MANIFEST_DIR } from "../../../paths.ts";
import type { NodeCheck } from "../../declare.ts";
import { ANSWER_MS, asRoot } from "../../exam.ts";
import { loadKubeconfig } from "../../node/credentials.ts";
import { theKubeProxy } from "../../node/kube-proxy.ts";
import { staticManifests, theKubelet } from "../../node/kubelet.ts";
import { serviceNamed } from "../../node/services.ts";

/** Services whose absence or idleness nothing else on the node shows. */

/** A node that has a program's credential is meant to run that program. */
const CREDENTIALS = [
  ["etcd", "/etc/kubernetes/pki/etcd/peer.crt"],
  ["kube-apiserver", "/etc/kubernetes/pki/apiserver.crt"],
  ["kube-controller-manager", "/etc/kubernetes/controller-manager.conf"],
  ["kube-scheduler", "/etc/kubernetes/scheduler.conf"],
] as const;

export const PRESENCE_CHECKS: NodeCheck[] = [
  {
    id: "service-missing",
    verifies: "a control plane has a manifest or a unit for each of its programs",
    upMends: true,
    async run(exam) {
      const [kubelet, api, manifests] = await Promise.all([
        theKubelet(exam),
        serviceNamed(exam, "kube-apiserver"),
        staticManifests(exam),
      ]);
      if (!kubelet) return undefined;
      const wantsEtcd = /\/\/(127\.0\.0\.1|localhost|\[::1\]):/.test(api?.flags["etcd-servers"] ?? "");
      const problems = CREDENTIALS.map(async ([name, credential]) => {
        if ((await serviceNamed(exam, name)) || (name === "etcd" && !wantsEtcd)) return undefined;
        if (!(await exam.probe.stat(credential))) return undefined;
        // Manifests are root's alone, so to anyone else they all seem to be missing.
        asRoot(exam);
        if (manifests.some(({ path, fault }) => fault && path.endsWith(`/${name}.yaml`))) return undefined;
        const directory = kubelet.settings.staticPodPath;
        return {
          breaks: [name],
          summary: `this control plane has nothing that runs ${name}`,
          evidence: [
            `it has ${credential}, but no unit of that name`,
            directory ? `${directory} has no such pod` : `${kubelet.source} sets no staticPodPath`,
          ],
          remedy: `Restore ${MANIFEST_DIR}/${name}.yaml, and have the kubelet read that directory.`,
        };
      });
      return Promise.all(problems);
    },
  },
  {
    id: "kube-proxy-refused",
    verifies: "kube-proxy's unit may read the cluster's Services and their endpoints",
    breaks: ["kube-proxy"],
    needs: ["credential"],
    async run(exam) {
      const path = (await theKubeProxy(exam))?.kubeconfig;
      const access = path && (await loadKubeconfig(exam, path)).access;
      if (!access) return undefined;
      const kube = exam.cleanUp.use(connectKube(access, exam.signal, ANSWER_MS));
      try {
        await kube.get("/apis/discovery.k8s.io/v1/endpointslices?limit=1");
        return undefined;
      } catch (error) {
        if (!refusedWith(error, 401, 403)) throw error;
        return {
          summary: "the API server refuses kube-proxy, so this node's Service rules go stale",
          evidence: [`with ${path}, it answers ${error.status}: ${error.evidence[0]}`],
          remedy:
            error.status === 403
              ? "Bind the ClusterRole system:node-proxier to that user, or to the group system:nodes."
              : "Give kube-proxy a new credential, and restart it.",
        };
      }
    },
  },
];
