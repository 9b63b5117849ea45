# A colcon workspace that follows the checkout, with a copy of it in src/dsr_ros.

SOURCES=(config dsr_ros launch libexec resource package.xml pyproject.toml setup.cfg setup.py)
COLCON=(colcon-core colcon-ros colcon-bash colcon-recursive-crawl colcon-package-selection)

# copy_sources WORKSPACE. The files keep their times, so only changed kernels compile again.
copy_sources() {
    rm -rf "$1/src"
    mkdir -p "$1/src/dsr_ros"
    tar -C "$ROOT" -c --exclude __pycache__ "${SOURCES[@]}" | tar -C "$1/src/dsr_ros" -x
}

# enter_workspace WORKSPACE VENV: activates both, after a new build if the checkout has changed.
enter_workspace() {
    local sources
    export VIRTUAL_ENV=$2 PATH=$2/bin:$PATH
    sources=$(cd "$ROOT" && find "${SOURCES[@]}" -name __pycache__ -prune -o -type f \
        -printf '%p %T@\n' | sort | cksum)
    if [[ $(cat "$1/sources" 2>/dev/null) != "$sources" ]]; then
        say "building in $1"
        copy_sources "$1"
        (cd "$1" && colcon build --base-paths src >output 2>&1) || { cat "$1/output" >&2; exit 1; }
        echo "$sources" >"$1/sources"
    fi
    set +u
    source "$1/install/local_setup.bash"
    set -u
}
