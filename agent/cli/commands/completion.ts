import { Argument } from "commander";
import type { Subcommand } from "../common/command";
import type { CommonOptions } from "../common/options";
import { EXIT } from "../common/output";

/** Each asks `undrift __complete` for the candidates. Its last line is `:0` if file names may be offered. */
const SCRIPTS = {
  bash: `
_undrift() {
  local line=\${COMP_LINE:0:COMP_POINT} words candidate
  read -ra words <<< "$line"
  [[ $line == *' ' ]] && words+=('')
  COMPREPLY=()
  while IFS=$'\\t' read -r candidate _; do
    case $candidate in
      :0) ;;
      :*) compopt +o default 2>/dev/null ;;
      *) COMPREPLY+=("$(printf '%q' "\${candidate#--*=}")") ;;
    esac
  done < <(undrift __complete "\${words[@]:1}" 2>/dev/null)
}
complete -o default -F _undrift undrift`,
  zsh: `
#compdef undrift
_undrift() {
  local -a lines=("\${(@f)$(undrift __complete "\${(@)words[2,CURRENT]}" 2>/dev/null)}")
  local -a candidates=("\${(@)\${(@)\${(@)lines[1,-2]}//:/\\\\:}/$'\\t'/:}")
  _describe undrift candidates || { [[ $lines[-1] == :0 ]] && _files }
}
compdef _undrift undrift`,
  fish: `
function __undrift_complete
    set -l current (commandline -ct)
    set -l lines (undrift __complete (commandline -opc)[2..] "$current" 2>/dev/null)
    string join \\n -- $lines[..-2]
    test "$lines[-1]" = :0; and __fish_complete_path "$current"
end
complete -c undrift -f -a '(__undrift_complete)'`,
};

export const completion: Subcommand<CommonOptions, [keyof typeof SCRIPTS]> = {
  name: "completion",
  summary: "Print the script that completes commands, flags and names in your shell",
  arguments: [new Argument("<SHELL>", "bash, zsh or fish").choices(Object.keys(SCRIPTS))],
  options: [],
  examples: ["completion bash", "completion fish"],

  async run({ args: [shell] }, output) {
    output.result(undefined, SCRIPTS[shell].trim().split("\n"));
    return EXIT.ok;
  },
};
