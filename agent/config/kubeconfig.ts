import { z } from "zod";
import { type BadYaml, loadYaml } from "./yaml.ts";

/** The current context of a kubeconfig. Each PEM value is the text itself, or the path of a file. */
export interface Kubeconfig {
  server: string;
  serverName?: string;
  ca?: string;
  token?: string;
  tokenFile?: string;
  cert?: string;
  key?: string;
  exec?: z.output<typeof plugin>;
}

const optionalText = z.string().optional();
const named = { name: z.string().default("") };

const plugin = z.object({
  apiVersion: z.string(),
  command: z.string(),
  args: z.array(z.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.string() })).nullish(),
});
const layout = z.object({
  "current-context": optionalText,
  contexts: z.array(z.object({ ...named, context: z.object({ cluster: optionalText, user: optionalText }) })).nullish(),
  clusters: z.array(
    z.object({
      ...named,
      cluster: z.object({
        server: z.string(),
        "tls-server-name": optionalText,
        "certificate-authority": optionalText,
        "certificate-authority-data": optionalText,
      }),
    }),
  ),
  users: z
    .array(
      z.object({
        ...named,
        user: z.object({
          token: optionalText,
          tokenFile: optionalText,
          exec: plugin.optional(),
          "client-certificate": optionalText,
          "client-certificate-data": optionalText,
          "client-key": optionalText,
          "client-key-data": optionalText,
        }),
      }),
    )
    .nullish(),
});

/** Throws an error that never quotes the text, as it holds secrets. */
export function parseKubeconfig(text: string): Kubeconfig {
  const file = layout.safeParse(parseYaml(text)).data;
  if (!file) throw new Error("expected a kubeconfig, with a cluster that has a server");
  const context = pick(file.contexts, file["current-context"])?.context;
  const cluster = pick(file.clusters, context?.cluster)?.cluster;
  if (!cluster) throw new Error("expected a kubeconfig with one cluster, or a current-context that chooses one");
  if (!cluster.server.startsWith("https://") || !URL.canParse(cluster.server)) {
    throw new Error("expected a kubeconfig whose server starts with https://");
  }
  const user = pick(file.users, context?.user)?.user;
  return {
    server: cluster.server.replace(/\/$/, ""),
    serverName: cluster["tls-server-name"],
    ca: decode(cluster["certificate-authority-data"]) ?? cluster["certificate-authority"],
    token: user?.token,
    tokenFile: user?.tokenFile,
    exec: user?.exec,
    cert: decode(user?.["client-certificate-data"]) ?? user?.["client-certificate"],
    key: decode(user?.["client-key-data"]) ?? user?.["client-key"],
  };
}

function parseYaml(text: string): unknown {
  try {
    return loadYaml(text);
  } catch (error) {
    throw new Error(`expected a kubeconfig, but it ${(error as BadYaml).withLine}`);
  }
}

function pick<T extends { name: string }>(items: T[] | null | undefined, name: string | undefined): T | undefined {
  return items?.length === 1 ? items[0] : items?.find((item) => item.name === name);
}

function decode(base64: string | undefined): string | undefined {
  return base64 ? Buffer.from(base64, "base64").toString().trimStart() : undefined;
}
