// What the scripts for bash and zsh share. Both walk the words before the cursor to a context, and look that up.
import type { Candidates, Usage, Word } from "./usages.ts";

export function quote(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** Reads `$word`. Moves `$command` down to a subcommand, or sets `$flag` if the next word is that flag's value. */
export function walkStep(usages: Usage[]): string {
  const commands = usages.slice(1).map(({ path }) => path);
  const flags = usages.flatMap(valueContexts).map(([context]) => context);
  return [
    "    if [[ -n $flag ]]; then flag=; continue; fi",
    '    case "$command $word" in',
    ...commands.map((path) => `      ${quote(path)}) command+=" $word" ;;`),
    ...flags.map((path) => `      ${quote(path)}) flag=$word ;;`),
    "    esac",
  ].join("\n");
}

/** Runs what `offer` gives for the context: a flag's value, a flag if `$current` starts like one, or an operand. */
export function lookUp(usages: Usage[], offer: (candidates: Candidates) => string): string {
  const contexts = usages.flatMap((usage): [string, Candidates][] => [
    [usage.path, usage.operands.length > 0 ? usage.operands : flagWords(usage)],
    [`${usage.path} -`, flagWords(usage)],
    ...valueContexts(usage),
  ]);
  return [
    '  if [[ -n $flag ]]; then command+=" $flag"; elif [[ $current == -* ]]; then command+=" -"; fi',
    "  case $command in",
    ...contexts.map(([context, candidates]) => `    ${quote(context)}) ${offer(candidates)} ;;`),
    "  esac",
  ].join("\n");
}

function valueContexts({ path, flags }: Usage): [string, Candidates][] {
  return flags.flatMap(({ names, value }) =>
    value ? names.map((name): [string, Candidates] => [`${path} ${name}`, value]) : [],
  );
}

function flagWords({ flags }: Usage): Word[] {
  return flags.flatMap(({ names, description }) => names.map((text) => ({ text, description })));
}
