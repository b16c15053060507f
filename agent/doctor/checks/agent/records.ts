import { ADOPTION_JOURNAL, FINISH_OR_RETURN } from "../../../facts/kubeadm/adoption.ts";
import { Exit } from "../../../lib/errors.ts";
import { CONFIG_FILE } from "../../../lib/paths.ts";
import { LINKS } from "../../chain.ts";
import { asRoot } from "../../context.ts";
import type { Check } from "../../declare.ts";
import { restartUnit } from "../../declare.ts";
import { nodeServices } from "../../node/services.ts";
import { unitNamed } from "../../node/units.ts";

export const AGENT_CHECKS: Check[] = [
  {
    id: "config-invalid",
    verifies: "the agent's config, if there is one, is valid",
    async run(context) {
      const { configFault, configUnread, hasWorked } = context.agent;
      if (configUnread) {
        asRoot(context);
        throw new Error(configUnread);
      }
      if (!configFault) return undefined;
      const { summary, evidence = [], remedy = "Correct it, and check with: agent validate" } = configFault;
      return {
        breaks: hasWorked ? [] : LINKS,
        summary: `the agent's config is not valid: ${summary}`,
        evidence,
        remedy,
      };
    },
  },
  {
    id: "state-damaged",
    verifies: "the agent can read its own records",
    run: async ({ agent: { recordsFault } }) =>
      recordsFault
        ? {
            summary: recordsFault,
            evidence: ["`agent up` refuses to run without it"],
            remedy: "Restore it from a backup, or move it aside and run: agent up --adopt",
          }
        : undefined,
  },
  {
    id: "last-run-failed",
    verifies: "the last `agent up` succeeded",
    async run({ agent: { lastRun, hasBegun, hasWorked, configFault, units }, probe }) {
      if (!lastRun || lastRun.outcome === "succeeded" || (lastRun.outcome === "running" && !lastRun.waiting))
        return undefined;
      if (configFault && lastRun.exit === Exit.config) return undefined;
      const { outcome, exit, cause, waiting } = lastRun;
      const again = (await probe.stat(ADOPTION_JOURNAL).catch(() => undefined)) ? FINISH_OR_RETURN : "Run: agent up";
      // A first run that stopped early explains missing services. Any other failed run is explained by them.
      const early = !hasWorked && (units.length === 0 || (outcome !== "running" && exit !== Exit.service));
      return {
        severity: hasWorked || cause?.id === "foreign-node" ? "warning" : "error",
        ...(early ? { breaks: LINKS } : { needs: LINKS }),
        unfinished: hasBegun && exit !== Exit.service,
        summary:
          outcome === "running"
            ? `\`agent up\` is ${waiting}`
            : `the last \`agent up\` ${cause ? `failed: ${cause.summary}` : "was interrupted"}`,
        evidence: cause ? [...(cause.evidence ?? []), `its cause is ${cause.id}, and its exit code ${exit}`] : [],
        remedy: cause?.remedy ?? (outcome === "running" ? "Correct that, and the run goes on." : again),
      };
    },
  },
  {
    id: "not-a-node",
    verifies: "this machine has been set up as a node",
    needs: ["systemd"],
    async run(context) {
      if ((await nodeServices(context)).length > 0) return undefined;
      return {
        summary: "this machine is not a node",
        evidence: ["neither a kubelet nor etcd has been set up on it"],
        remedy: `With its config in ${CONFIG_FILE}, run: agent up`,
      };
    },
  },
];

export const DRIFT_CHECKS: Check[] = [
  {
    id: "rules-lost",
    verifies: "the firewall rules that the agent added are still there",
    breaks: ["traffic"],
    needs: ["traffic"],
    async run(context) {
      const { effects, lastRun } = context.agent;
      const problems = effects.map(async ({ unit, tests }) => {
        if (!(await unitNamed(context, unit))?.running) return undefined;
        for (const [program = "", ...args] of tests) {
          if ((await context.probe.run(program, args, context.signal)).ok) continue;
          if (lastRun && lastRun.outcome !== "succeeded")
            throw new Error("they differ from when the node last worked, but a later `agent up` may have changed them");
          return {
            summary: `the firewall rules of ${unit} are gone: did something flush them?`,
            evidence: [`this fails: ${[program, ...args].join(" ")}`],
            remedy: `Run: systemctl restart ${unit}`,
            repair: restartUnit(unit),
          };
        }
        return undefined;
      });
      return Promise.all(problems);
    },
  },
  {
    id: "file-changed",
    verifies: "the agent's files are as they were when the node last worked",
    severity: "warning",
    upFixes: true,
    run: async ({ agent }) =>
      agent.drift.map(({ path, change, readers }) => ({
        needs:
          readers.length > 0
            ? LINKS.filter((link) => readers.includes(`${link === "runtime" ? "containerd" : link}.service`))
            : [],
        summary: `${path} has changed since the node last worked`,
        evidence: change,
        remedy: "To undo that, run `agent up`. To keep it, put it in the agent's config.",
      })),
  },
];
