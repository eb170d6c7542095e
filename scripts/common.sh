# shellcheck shell=bash
# What the scripts in this folder share. Source it.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/dimstream
conda=$(type -P micromamba mamba conda | sed -n 1p || true)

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

# A folder in the cache that is named after the function which fills it, so that changing a version fetches anew.
folder_for_recipe() { # NAME FUNCTION
  echo "$cache/$1-$(declare -f "$2" | cksum | cut -d' ' -f1)"
}

conda_create() { # FOLDER PACKAGE...
  [ -n "$conda" ] || fail "${*:2} come from conda-forge; install micromamba, mamba or conda first"
  "$conda" create --quiet --yes --prefix "$PWD/$1" --override-channels --channel conda-forge "${@:2}"
}
