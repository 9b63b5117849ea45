# An installation as a user has it: Ubuntu's Python packages, and the README's recipe on top.
#
#   .work/ubuntu-RELEASE/usr    a Python of its own, which holds what apt would give
#   .work/ubuntu-RELEASE/ws     the workspace, with venv/, install/ and the sources in src/dsr_ros
source "$ROOT/scripts/lib/workspace.sh"

# The README's commands for a ROS workspace, up to the launch.
readme_recipe() { sed -n '/^python3 -m venv/,/^ros2 launch/{/^ros2 launch/!p}' "$ROOT/README.md"; }

# lay_down_ubuntu USR PYTHON PACKAGE_LIST. A venv would not do: the recipe's own could not see it.
lay_down_ubuntu() {
    local usr=$1 python=$2 packages=$3 stdlib library
    stdlib=$("$python" -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
    library=$usr/lib/$(basename "$stdlib")
    mkdir -p "$usr/bin" "$library"
    cp "$(realpath "$python")" "$usr/bin/python3"
    find "$stdlib" -mindepth 1 -maxdepth 1 ! -name '*-packages' ! -name ensurepip \
        ! -name __pycache__ ! -name EXTERNALLY-MANAGED -exec ln -s -t "$library" {} +

    # As on Ubuntu, new venvs take their pip from a folder of wheels.
    "$python" -m pip download --no-deps --dest "$usr/wheels" --constraint "$packages" \
        pip setuptools wheel
    cp -r "$stdlib/ensurepip" "$library"
    sed -i "s|^_WHEEL_PKG_DIR = .*|_WHEEL_PKG_DIR = '$usr/wheels'|" "$library/ensurepip/__init__.py"

    PYTHONPATH=$(echo "$usr"/wheels/pip-*) "$usr/bin/python3" -m pip install --ignore-installed \
        "$usr"/wheels/*
    # PyYAML 5.4 has no wheel, and builds only where there is no Cython.
    "$usr/bin/python3" -m pip install --no-build-isolation --requirement "$packages" "${COLCON[@]}"
}

# enter_ubuntu RELEASE PYTHON_VERSION [PACKAGE...]: activates that installation, with further
# packages in its venv. It is made anew when the packages, the recipe or setup.py change.
enter_ubuntu() {
    local system=$WORK/ubuntu-$1 packages=$ROOT/scripts/lib/ubuntu-$1.txt python recipe
    export PATH=$system/usr/bin:$PATH
    recipe=$({ echo "$*"; readme_recipe; cat "$packages" "$ROOT/setup.py"; } | cksum)
    if [[ $(cat "$system/recipe" 2>/dev/null) != "$recipe" ]]; then
        say "following the README on Ubuntu $1's packages, in $system"
        rm -rf "$system"
        python=$(find_python "$2")
        copy_sources "$system/ws"
        (
            unset PYTHONPATH VIRTUAL_ENV
            export PIP_NO_COMPILE=0  # which pip reads as --no-compile
            lay_down_ubuntu "$system/usr" "$python" "$packages"
            cd "$system/ws"
            bash -exc "$(readme_recipe)"
            (($# == 2)) || venv/bin/pip install "${@:3}"
        ) >"$system/output" 2>&1 &  # as a job, since `set -e` would not hold to the left of ||
        wait $! || { tail -n 40 "$system/output" >&2; exit 1; }
        echo "$recipe" >"$system/recipe"
    fi
    enter_workspace "$system/ws" "$system/ws/venv"
}
