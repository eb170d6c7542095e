# shellcheck shell=bash
# What the scripts in this folder share. Source it.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/dimstream

say() { echo "==> $*" >&2; }

fail() {
  echo "error: $*" >&2
  exit 1
}

# Runs COMMAND in an empty folder that then becomes FOLDER, unless FOLDER exists. So a folder in the cache is always
# complete, even after an interrupted run or two runs at once.
fill_once() { # FOLDER ANNOUNCEMENT COMMAND...
  local folder=$1 announcement=$2
  shift 2
  [ ! -d "$folder" ] || return 0
  say "$announcement, into $folder"
  mkdir -p "$cache"
  (
    scratch=$(mktemp -d "$cache/partial.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
    mkdir "$scratch/${folder##*/}"
    cd "$scratch/${folder##*/}" || exit
    "$@" >&2
    mv "$PWD" "$cache/" || [ -d "$folder" ]
  )
}
