# Shared by the scripts that run other people's programs. Needs Linux, npm, unshare, ip and python3.

PATH=$PATH:/usr/sbin:/sbin
cache=${XDG_CACHE_HOME:-$HOME/.cache}

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

require() {
  for tool; do
    command -v "$tool" >/dev/null || fail "$tool is not installed"
  done
}

# install_packages PACKAGE_JSON DIRECTORY, unless that is done.
install_packages() {
  mkdir -p "$2"
  (
    flock 9
    if ! cmp -s "$1" "$2/installed.json"; then
      cp "$1" "$2/package.json"
      npm install --prefix "$2" --no-audit --no-fund --no-package-lock >&2
      cp "$1" "$2/installed.json"
    fi
  ) 9>"$2/install.lock"
}

# Prints the folder of Temporal's CLI, which it installs unless `temporal` is on PATH.
install_temporal() {
  local program
  program=$(command -v temporal || echo "$cache/supermux-temporal/bin/temporal")
  [[ -x $program ]] || micromamba create -qy -p "${program%/bin/*}" -c conda-forge --override-channels temporalio-cli >&2 ||
    fail "Temporal's CLI could not be installed with micromamba"
  echo "${program%/*}"
}

# offline PATH_PREFIX [NAME=VALUE]... COMMAND...
# Runs it in new network and pid namespaces, with only loopback, an empty environment and a throwaway
# HOME, so no account is needed or reachable, and everything that it starts ends with it.
offline() (
  python=$(python3 -c 'import os, sys; print(os.path.dirname(sys.executable))')
  path=$1:$(dirname "$(command -v node)"):$python:/usr/sbin:/usr/bin:/sbin:/bin
  shift
  scratch=$(mktemp -d /var/tmp/smx.XXXXXX) # Codex objects to a home under /tmp.
  trap 'rm -rf "$scratch"' EXIT
  namespaces=(--net --pid --fork --kill-child --mount-proc)
  ((EUID == 0)) || namespaces+=(--map-root-user)
  # The inner shell stays as pid 1, to reap the orphans.
  env -i HOME="$scratch" TMPDIR="$scratch" LANG=C.UTF-8 PATH="$path" \
    unshare "${namespaces[@]}" bash -c 'ip link set lo up && env "$@"; exit' offline "$@"
)

require cargo node npm unshare ip flock python3
