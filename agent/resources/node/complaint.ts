import { journal } from "../../clients/systemd.ts";

/** Why the kubelet last failed to start a pod, which it tells only its log and the API. */
export async function kubeletComplaint(pod: string, signal: AbortSignal): Promise<string | undefined> {
  const log = await journal("kubelet.service", 300, signal);
  const line = log.findLast((text) => /^E.*Error syncing pod/.test(text) && text.includes(`/${pod}-`));
  const error = line && /err="(.*)" pod=/.exec(line)?.[1];
  return (
    error
      ?.replace(/\\+"/g, '"')
      .replace(/^.*desc = /, "")
      // Each attempt has a new sandbox id, which would make the same fault look new.
      .replace(/ "[0-9a-f]{64}"/g, "")
      .replace(/"$/, "")
      .slice(0, 500)
  );
}
