# What the shell scripts here share. Source it from one of them.
# PYTHON chooses the interpreter of a new .venv, and BUILD_DIR where to build.

root=$(cd "$(dirname "$0")/.." && pwd)
venv=$root/.venv
build=${BUILD_DIR:-$root/build/package}
lock=$root/requirements.lock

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

# Prints these lists of pyproject.toml: build, run, an extra or a dependency group.
requirements() {
  "$venv/bin/python" - "$root/pyproject.toml" "$@" <<'PYTHON'
import sys, tomllib
with open(sys.argv[1], "rb") as file:
    toml = tomllib.load(file)
lists = {"build": toml["build-system"]["requires"], "run": toml["project"]["dependencies"]}
lists |= toml["project"]["optional-dependencies"] | toml["dependency-groups"]
print(*(line for name in sys.argv[2:] for line in lists[name]), sep="\n")
PYTHON
}

# Installs those lists, at the versions in the lock.
need_requirements() {
  step "Installing Python packages in $venv"
  make_venv
  requirements "$@" >"$venv/requirements.txt"
  pip_install --quiet --constraint "$lock" --requirement "$venv/requirements.txt"
}

need_uv() {
  make_venv
  [ -x "$venv/bin/uv" ] || pip_install --quiet --constraint "$lock" uv
  uv=$venv/bin/uv
}

# Builds in $build, and installs the package so that edits to its Python take effect at once.
# Without isolation the build tools keep their paths, so that the next build is incremental.
install_nicsim() {
  step "Building in $build"
  SKBUILD_BUILD_DIR=$build pip_install --verbose --no-deps --no-build-isolation --editable "$root"
}

# Runs the Python tests on all cores, and then, one at a time, those that need a quiet machine.
python_tests() {
  tests_status=0
  "$venv/bin/python" -m pytest -m "not alone" --numprocesses "$(nproc)" \
    --dist worksteal || tests_status=1
  "$venv/bin/python" -m pytest -m "alone" || tests_status=1
  return $tests_status
}
