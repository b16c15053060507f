import { checkConfig } from "../../config/check.ts";
import { parseDocument } from "../../config/document.ts";
import { ConfigFailure } from "../../config/problems.ts";
import { secretsIn } from "../../config/secrets.ts";
import { EXAMPLE_VARIABLES } from "../../config/variables.ts";
import { Exit } from "../../errors.ts";
import { readClusterFacts } from "../../facts/cluster.ts";
import { readGivenOrOwn } from "../load.ts";
import { paint, printFailure, printJson, printResult, printWarning } from "../output/print.ts";
import { hideSecrets } from "../output/secrets.ts";
import type { Options } from "../program.ts";

export async function validate({ config: locations = [], json }: Options): Promise<number> {
  try {
    const sources = await readGivenOrOwn(locations);
    const document = parseDocument(sources);
    hideSecrets(secretsIn(document.data));
    // Only the node's own config may lean on the node's having joined; one that is named may be meant for another.
    const joined = locations.length === 0 && (await readClusterFacts()).api !== undefined;
    const { config, warnings } = checkConfig(document, EXAMPLE_VARIABLES, { joined });

    for (const warning of warnings) printWarning(warning);
    if (json) printJson({ valid: true, role: config.role, errors: [], warnings });
    else
      printResult(
        `${paint("green", "✓", process.stdout)} valid ${config.role} config: ${sources.map(({ name }) => name).join(", ")}`,
      );
    return Exit.done;
  } catch (error) {
    if (!(error instanceof ConfigFailure)) throw error;
    error.remedy = undefined;
    printFailure(error);
    if (json)
      printJson({ valid: false, errors: error.problems.map(({ severity: _, ...problem }) => problem), warnings: [] });
    return error.exit;
  }
}
