import { lookUp, quote, walkStep } from "./cases.ts";
import type { Candidates, Usage } from "./usages.ts";

export function bashScript(usages: Usage[]): string {
  return `# Load with: source <(agent completion bash)
_agent() {
  local command=agent flag= current=$2 word
  local -a offers=()
  COMPREPLY=()
  for word in "\${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    # bash makes three words of --flag=value.
    if [[ $word == = ]]; then continue; fi
${walkStep(usages)}
  done
${lookUp(usages, offer)}
  for word in "\${offers[@]}"; do
    if [[ $word == "$current"* ]]; then COMPREPLY+=("$word"); fi
  done
}
complete -F _agent agent`;
}

function offer(candidates: Candidates): string {
  if (candidates === "files") return "compopt -o default";
  return `offers=(${candidates.map(({ text }) => quote(text)).join(" ")})`;
}
