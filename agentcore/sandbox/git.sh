# Stands in for git where the private git folder cannot be mounted over the real one.
# The sandbox puts $workspace, $real, $private and $own_folder in front of these lines.

git=$(PATH=${PATH//"$own_folder:"/} type -P git) || { echo "git: command not found" >&2; exit 127; }

options=()
while [[ $1 == -* ]]; do
  case $1 in
    -v | --version | -h | --help | --*-path | --list-cmds=*) exec "$git" "${options[@]}" "$@" ;;
    -C | -c | --git-dir | --work-tree | --namespace | --config-env | --attr-source | --super-prefix)
      options+=("$1")
      shift
      ;;
  esac
  options+=("${@:1:1}")
  shift
done

if [[ $# -gt 0 && $1 != init && $1 != clone ]]; then
  # Only git knows which repository these options and variables lead to.
  found=$("$git" "${options[@]}" rev-parse --absolute-git-dir --show-toplevel 2>/dev/null)
  { read -r git_dir; read -r work_tree; } <<<"$found"
  [[ $git_dir -ef $real ]] && options+=(--git-dir="$private" --work-tree="${work_tree:-$workspace}")
fi
exec "$git" "${options[@]}" "$@"
