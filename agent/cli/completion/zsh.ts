import { lookUp, quote, walkStep } from "./cases.ts";
import type { Candidates, Usage } from "./usages.ts";

export function zshScript(usages: Usage[]): string {
  return `#compdef agent
# Load after compinit with: source <(agent completion zsh)
_agent() {
  local command=agent flag= current=$PREFIX word
  local -a offers
  for word in "\${(@)words[2,CURRENT-1]}"; do
${walkStep(usages)}
  done
  if [[ -z $flag && $current == --*=* ]]; then
    flag=\${current%%=*}
    compset -P 1 '*='
  fi
${lookUp(usages, offer)}
  _describe agent offers
}
# From a directory in fpath, this file is itself the body of _agent.
if [[ $funcstack[1] == _agent ]]; then _agent "$@"; else compdef _agent agent; fi`;
}

function offer(candidates: Candidates): string {
  if (candidates === "files") return "_files; return";
  const entries = candidates.map(
    ({ text, description }) => text.replaceAll(":", "\\:") + (description && `:${description}`),
  );
  return `offers=(${entries.map(quote).join(" ")})`;
}
