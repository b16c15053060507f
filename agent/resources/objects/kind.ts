import { connectKube, type KubeAccess } from "../../clients/kube.ts";
import { NotYet } from "../../clients/patience.ts";
import { fingerprint } from "../../data.ts";
import { STATE_DIR } from "../../paths.ts";
import type { Change, Kind, Kinds, View } from "../resource.ts";
import { objectApi } from "./api.ts";
import { changeOf, departed, type Finding, findDrift, recallDrift } from "./drift.ts";
import { trackHoldings } from "./holdings.ts";
import { load, type Wanted } from "./load.ts";
import { isSecret, keyOf } from "./object.ts";
import type { Applied, Listed } from "./ownership.ts";
import type { Job } from "./patience.ts";
import { DEFAULT_TIMEOUT_MS, type ObjectsResource } from "./set.ts";
import { applyAll, prune } from "./write.ts";

interface Prepared {
  set: Wanted[];
  job: Omit<Job, "signal">;
  /** Left by `observe` for the steps after it. */
  findings: Finding[];
}

const LOOK_TIMEOUT_MS = 2000;

/** `downloads` is where manifests from URLs are kept. */
export function objectKinds(readAccess: () => Promise<KubeAccess>, downloads = `${STATE_DIR}/manifests`): Kinds {
  const api = objectApi(readAccess);
  const holdings = trackHoldings();

  const objects: Kind<ObjectsResource, Applied & { id: string }, Prepared> = {
    async prepare(resource, context) {
      const { id, timeoutMs } = resource;
      const loading = load(resource, downloads, context) as Promise<Wanted[]>;
      const set = await holdings.add(id, loading, context.signal);
      return { set, job: { id, api, timeoutMs, waiting: context.waiting }, findings: [] };
    },

    async observe(resource, view) {
      const { prepared, memory, signal } = view;
      if (!prepared) return preview(resource, view);
      prepared.findings = await findDrift({ ...prepared.job, signal }, prepared.set, memory, !!resource.createOnly);
      return changeOf(prepared.findings, memory);
    },

    async claim({ id, pruneAll }, { prepared, memory }) {
      const listed = prepared?.findings.map((finding) => finding.listed) ?? [];
      return { id, pruneAll, objects: { ...memory?.objects, ...byKey(listed) } };
    },

    async apply({ id, pruneAll }, { prepared, memory, signal, remember, warn }) {
      if (!prepared || !memory) throw new Error(`${id} was not prepared`);
      const job = { ...prepared.job, signal };
      const objects = { ...memory.objects };
      try {
        await applyAll(job, prepared.findings, (listed) => Object.assign(objects, byKey([listed])));
        const gone = departed(prepared.set, memory);
        await prune(job, gone, { holdings, pruneAll, warn });
        for (const { ref } of gone) delete objects[keyOf(ref)];
      } finally {
        await remember({ ...memory, objects });
      }
    },

    remove({ id, objects, pruneAll }, { signal, waiting, warn }) {
      holdings.drop(id);
      const job = { id, api, timeoutMs: DEFAULT_TIMEOUT_MS, signal, waiting };
      return prune(job, Object.values(objects), { holdings, pruneAll, warn });
    },
    removeLast: true,

    forStorage(resource) {
      const { from } = resource;
      const harmless = "objects" in from && !from.objects.some(isSecret);
      return harmless ? resource : { ...resource, from: { withheld: fingerprint(from) } };
    },
  };

  /** For `plan`, which neither downloads nor waits. */
  async function preview(resource: ObjectsResource, { memory, signal }: View<Applied>): Promise<Change | undefined> {
    const { id, provisional, createOnly = false } = resource;
    const set = await load(resource, downloads);
    if (!set) return { action: memory ? "update" : "create", reason: "to be downloaded" };
    if (provisional || !(await answers(signal))) return changeOf(recallDrift(set, memory), memory);

    const job = { id, api, timeoutMs: 0, signal, waiting: () => undefined };
    const findings = await findDrift(job, set, memory, createOnly).catch((error) =>
      error instanceof NotYet ? recallDrift(set, memory) : Promise.reject(error),
    );
    return changeOf(findings, memory);
  }

  async function answers(signal: AbortSignal): Promise<boolean> {
    try {
      await using kube = connectKube(await readAccess(), signal, LOOK_TIMEOUT_MS);
      return (await kube.get("/version")) !== undefined;
    } catch {
      return false;
    }
  }

  return { objects };
}

function byKey(listed: Listed[]): Applied["objects"] {
  return Object.fromEntries(listed.map((one) => [keyOf(one.ref), one]));
}
