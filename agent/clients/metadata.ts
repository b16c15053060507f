import { Exit, Failure } from "../errors.ts";
import type { HttpRequest } from "./http.ts";
import { createHttp, describeNetworkError } from "./http.ts";
import type { Waiter } from "./patience.ts";
import { NotYet, until } from "./patience.ts";
import { sleep } from "./time.ts";

export interface MetadataService {
  url: string;
  /** Statuses that mean "not yet", besides 429 and 5xx. */
  retries: number[];
  timeoutMs: number;
  limitBytes: number;
}

const REMEDY = 'Check cloud.metadata_url and any firewall. To do without the cloud, set cloud.provider = "none".';

/** The service answered, and asking again will not help. */
export class MetadataRefusal extends Failure {
  readonly status: number;

  constructor(url: string, status: number) {
    super(Exit.artifact, {
      id: "metadata-refused",
      summary: `the metadata service refuses ${url} (${status})`,
      remedy: REMEDY,
    });
    this.status = status;
  }
}

/** Never through a proxy, which would describe its own machine. `undefined` for what is missing or empty. */
export async function askMetadata(
  service: MetadataService,
  path: string,
  request: HttpRequest,
  waiter: Waiter,
): Promise<Buffer | undefined> {
  const url = service.url.replace(/\/$/, "") + path;
  const notYet = (why: string): NotYet =>
    new NotYet(Exit.artifact, {
      id: "metadata-unreachable",
      summary: `the metadata service at ${service.url} ${why}`,
      remedy: REMEDY,
    });
  const http = createHttp({ stallMs: Math.min(5000, Math.max(1000, service.timeoutMs)) });

  async function attempt(): Promise<Buffer | undefined> {
    const { status, body } = await http.request(url, { ...request, signal: waiter.signal });
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of body) {
      size += chunk.length;
      if (size > service.limitBytes) throw new MetadataRefusal(url, 413);
      chunks.push(chunk);
    }
    if (status >= 500 || status === 429 || service.retries.includes(status)) {
      // Quick tries would only use up its allowance again.
      await sleep(250, waiter.signal);
      throw notYet(`is not ready (${status})`);
    }
    if (status >= 300 && status !== 404) throw new MetadataRefusal(url, status);
    return status === 200 && size > 0 ? Buffer.concat(chunks) : undefined;
  }

  try {
    return await until(waiter, service.timeoutMs, () =>
      attempt().catch((error) =>
        Promise.reject(
          error instanceof Failure ? error : notYet(`is unreachable: ${describeNetworkError(error).text}`),
        ),
      ),
    );
  } finally {
    await http.close();
  }
}
