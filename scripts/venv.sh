# Sourced by the other scripts: `use_venv EXTRAS` makes .venv, brings it up to date and puts it on the PATH.
# A second argument names extras to do without on a machine for which they are not built.
root=$(cd "$(dirname "$0")/.." && pwd)

use_venv() {
    venv="$root/.venv"
    PATH="$venv/bin:$venv/Scripts:$PATH"
    stamp="$venv/installed-$1${2:+,$2}"
    wanted="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
    [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return

    if ! command -v pip 2>/dev/null | grep -qF "$venv"; then
        for python in python3 python python3.14 python3.13 python3.12 python3.11 ""; do
            "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
        done
        if [ -z "$python" ]; then
            echo "Threadwise needs Python 3.11 or later, and none is on the PATH." >&2
            exit 1
        fi
        "$python" -m venv "$venv"
        hash -r
    fi
    echo "Installing into .venv. This takes a minute, the first time only." >&2
    if [ -z "${2:-}" ]; then
        install_extras "$1"
    elif ! install_extras "$1,$2"; then
        echo "Trying again without the extra \"$2\". To try it later, delete $stamp." >&2
        install_extras "$1"
    fi
    echo "$wanted" > "$stamp"
}

install_extras() {
    (cd "$root" && python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e ".${1:+[$1]}")
}
