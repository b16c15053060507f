import { hostPort } from "../../../cidr.ts";
import { journal, lastWords } from "../../../clients/systemd.ts";
import { sleep } from "../../../clients/time.ts";
import { formatBytes } from "../../../format.ts";
import { kubeletComplaint } from "../../../resources/node/complaint.ts";
import type { NodeCheck, Problem } from "../../declare.ts";
import { restartUnit } from "../../declare.ts";
import type { Exam } from "../../exam.ts";
import type { TextReply } from "../../node/api.ts";
import { fetchText } from "../../node/api.ts";
import { theKubeProxy } from "../../node/kube-proxy.ts";
import { configuredKubelet } from "../../node/kubelet.ts";
import type { Service } from "../../node/services.ts";
import { eachService, restartAdvice, tidyLogLine } from "../../node/services.ts";

/** What is left to say of a service when no other check knows why it does not work. */

async function healthUrl(exam: Exam, { name, flags }: Service): Promise<string | undefined> {
  const local = (address = "0.0.0.0"): string => ({ "0.0.0.0": "127.0.0.1", "::": "::1" })[address] ?? address;
  const secure = (port: number): string =>
    `https://${hostPort(local(flags["bind-address"]), Number(flags["secure-port"] ?? port))}/healthz`;
  if (name === "kube-controller-manager") return secure(10257);
  if (name === "kube-scheduler") return secure(10259);
  const proxy = name === "kube-proxy" ? await theKubeProxy(exam) : undefined;
  if (proxy) return `http://${proxy.healthAddress.replace("0.0.0.0", "127.0.0.1").replace("[::]", "[::1]")}/livez`;
  const settings = name === "kubelet" ? (await configuredKubelet(exam))?.settings : undefined;
  return settings?.healthzPort
    ? `http://${hostPort(local(settings.healthzBindAddress), settings.healthzPort)}/healthz`
    : undefined;
}

export const HEALTH_CHECKS: NodeCheck[] = [
  {
    id: "unit-start-limit",
    verifies: "systemd has not given up on a service",
    run: (exam) =>
      eachService(exam, async ({ unit, link, state }) => {
        if (unit?.properties.ActiveState !== "failed") return undefined;
        const recent = await journal(unit.name, 4, exam.signal);
        if (
          unit.properties.Result !== "start-limit-hit" &&
          !recent.some((line) => line.includes("repeated too quickly"))
        )
          return undefined;
        return {
          breaks: [link],
          needs: [link],
          summary: `${unit.name} failed so often that systemd has stopped trying`,
          evidence: lastWords((await state(exam)).log).map(tidyLogLine),
          remedy: `If that fault is gone, run: systemctl reset-failed ${unit.name} && systemctl start ${unit.name}`,
          repair: restartUnit(unit.name),
        };
      }),
  },
  {
    id: "service-crashed",
    verifies: "no service has died",
    needs: ["runtime"],
    run: (exam) =>
      eachService(exam, async (service): Promise<Problem | undefined> => {
        const { title, link, unit, logCommand } = service;
        const { crashed, ending = "", log } = await service.state(exam);
        if (!crashed) return undefined;
        const words = lastWords(log).map(tidyLogLine);
        const foreign =
          unit?.files.filter((path) => path.includes(".service.d/") && !path.includes("node-agent")) ?? [];
        // On cgroup v1, systemd cannot tell a kill for lack of memory from any other.
        const cap = /KILL|oom|signal 9/.test(ending) && Number(unit?.properties.MemoryMax);
        return {
          breaks: [link],
          needs: [link],
          summary: /oom/i.test(ending)
            ? `${title} is killed for lack of memory`
            : `${title} ${unit?.properties.ActiveState === "failed" ? "has died" : "keeps exiting"}: ${(words.at(-1) ?? ending).slice(0, 200)}`,
          evidence: [
            ...words,
            ending,
            ...(cap ? [`its unit has a MemoryMax of ${formatBytes(cap)}`] : []),
            ...foreign.map((path) => `it has the drop-in ${path}`),
          ],
          remedy: `Correct what its log names, then ${restartAdvice(service)}. The whole log is in \`${logCommand}\`.`,
          repair: unit?.properties.ActiveState === "failed" ? restartUnit(unit.name) : undefined,
        };
      }),
  },
  {
    id: "service-not-started",
    verifies: "each service has finished starting",
    needs: ["kubelet"],
    run: (exam) =>
      eachService(exam, async ({ name, title, link, unit, state, logCommand }): Promise<Problem | undefined> => {
        const { running, crashed } = await state(exam);
        if (running || crashed || unit?.properties.ActiveState === "inactive") return undefined;
        const said = unit
          ? (await journal(unit.name, 2, exam.signal)).map(tidyLogLine)
          : [(await kubeletComplaint(name, exam.signal)) ?? "the runtime has no container for it"];
        return {
          breaks: [link],
          needs: unit ? [link] : [link, "kubelet"],
          summary: unit
            ? `${title} is still ${unit.properties.ActiveState} (${unit.properties.SubState})`
            : `${title} is not running`,
          evidence: said,
          remedy: `See \`${unit ? logCommand : "journalctl -u kubelet"}\`.`,
        };
      }),
  },
  {
    id: "service-unhealthy",
    verifies: "each running service passes its own health check",
    needs: ["kubelet"],
    run: (exam) =>
      eachService(exam, async (service): Promise<Problem | undefined> => {
        const { unit, title, link } = service;
        const url = await healthUrl(exam, service);
        if (!url || !(await service.state(exam)).running) return undefined;
        const ask = (): Promise<TextReply> => fetchText(exam, url, { tls: { insecure: true } });
        let reply = await ask();
        // One that has only just started may not listen yet.
        for (let tries = 0; reply.fault?.kind === "refused" && tries < 8; tries++)
          reply = await sleep(250, exam.signal).then(ask);
        const { status, text, fault } = reply;
        if (status && status < 500) return undefined;
        return {
          breaks: [link],
          needs: [link, "credential"],
          summary: `${title} runs, but ${fault ? "does not answer" : "is unhealthy"}`,
          evidence: [
            `${url}: ${fault?.text ?? text.match(/^\[-\].*/gm)?.join("; ") ?? status}`,
            ...(unit
              ? lastWords(await journal(unit.name, 30, exam.signal))
                  .slice(-1)
                  .map(tidyLogLine)
              : []),
          ],
          remedy: `See \`${service.logCommand}\`, then ${restartAdvice(service)}`,
          repair: unit && restartUnit(unit.name),
        };
      }),
  },
];
