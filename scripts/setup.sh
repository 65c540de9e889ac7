# What scripts/demo, scripts/test and scripts/lint share. Source it from one of them.
# PYTHON chooses the interpreter of a new .venv, and BUILD_DIR where to build.

root=$(cd "$(dirname "$0")/.." && pwd)
venv=$root/.venv
build=${BUILD_DIR:-$root/build/package}

step() {
  printf '\n== %s\n' "$*" >&2
}

fail() {
  echo "$0: $*" >&2
  exit 1
}

# Installs those of these Debian packages that are missing.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "$0: there is no apt-get here, so install the equivalents of these yourself: $*" >&2
    return
  fi
  missing=
  for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing="$missing $package"
  done
  [ -n "$missing" ] || return 0

  as_root=
  if [ "$(id -u)" -ne 0 ]; then
    command -v sudo >/dev/null || fail "as root, run: apt-get install$missing"
    as_root=sudo
  fi
  step "Installing$missing"
  # A third party's repository may be down while Debian's still serve.
  $as_root apt-get update -qq || echo "$0: going on with the package lists at hand" >&2
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
}

need_toolchain() {
  need_packages ca-certificates cmake g++ libboost-dev libicu-dev libpcap-dev \
    libtomlplusplus-dev ninja-build python3-dev python3-venv zlib1g-dev "$@"
}

make_venv() {
  "$venv/bin/python" -m pip --version >/dev/null 2>&1 && return
  for python in ${PYTHON:-/usr/bin/python3 python3}; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      "$python" -m venv --clear "$venv"
      return
    fi
  done
  fail "Python 3.11 or later is needed; set PYTHON to one"
}

pip_install() {
  "$venv/bin/python" -m pip install --disable-pip-version-check "$@"
}

# Installs what pyproject.toml needs to build and to run; with --extras, its extras too.
need_requirements() {
  step "Installing Python packages in $venv"
  make_venv
  "$venv/bin/python" - "$root/pyproject.toml" "$@" >"$venv/requirements.txt" <<'PYTHON'
import sys, tomllib
with open(sys.argv[1], "rb") as file:
    toml = tomllib.load(file)
names = toml["build-system"]["requires"] + toml["project"]["dependencies"]
if "--extras" in sys.argv:
    names = sum(toml["project"]["optional-dependencies"].values(), names)
print(*(name for name in names if not name.startswith("nicsim[")), sep="\n")
PYTHON
  pip_install --quiet --requirement "$venv/requirements.txt"
}

# Builds in $build, and installs the package so that edits to its Python take effect at once.
# Without isolation the build tools keep their paths, so that the next build is incremental.
install_nicsim() {
  step "Building in $build"
  SKBUILD_BUILD_DIR=$build pip_install --verbose --no-deps --no-build-isolation --editable "$root"
}
