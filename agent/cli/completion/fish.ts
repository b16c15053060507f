import type { Candidates, Flag, Usage } from "./usages.ts";

export function fishScript(usages: Usage[]): string {
  const commands = usages.map(({ path }) => quote(path));
  const valued = usages.flatMap(({ path, flags }) =>
    flags.flatMap(({ names, value }) => (value ? names.map((name) => quote(`${path} ${name}`)) : [])),
  );
  return `# Load with: agent completion fish | source
function __agent_is_at
    set -l path agent
    set -l is_value false
    for word in (commandline -opc)[2..]
        if $is_value
            set is_value false
        else if contains -- "$path $word" ${commands.join(" ")}
            set path "$path $word"
        else if contains -- "$path $word" ${valued.join(" ")}
            set is_value true
        end
    end
    test "$path" = "$argv"
end
complete -c agent -e
${usages.flatMap(rulesOf).join("\n")}`;
}

function rulesOf({ path, flags, operands }: Usage): string[] {
  const rules = [offer(operands), ...flags.map(flagRule)];
  return rules.map((rule) => `complete -c agent -n ${quote(`__agent_is_at ${path}`)} ${rule}`);
}

function flagRule({ names, description, value }: Flag): string {
  const spellings = names.map((name) => (name.startsWith("--") ? `-l ${name.slice(2)}` : `-s ${name.slice(1)}`));
  return [...spellings, `-d ${quote(description)}`, ...(value ? ["-r", offer(value)] : [])].join(" ");
}

function offer(candidates: Candidates): string {
  if (candidates === "files") return "-F";
  // fish expands the list once more when it completes.
  return `-f -a ${quote(candidates.map(({ text, description }) => `${quote(text)}\\t${quote(description)}`).join(" "))}`;
}

function quote(text: string): string {
  return `'${text.replace(/['\\]/g, "\\$&")}'`;
}
