"""Starts the upsampler, and on request a demo camera or a bag's replay beside it.

It imports nothing of the package, since `ros2 launch` runs outside the venv that the node uses.
"""

import os
import re
import signal
import time
from difflib import get_close_matches
from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    LogInfo,
    OpaqueFunction,
    Shutdown,
    TimerAction,
)
from launch.logging import get_logger
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

CONFIG = Path(__file__).parent.parent / "config"
DEFAULTS = re.findall(r"(?m)^ +(\w+): (\S+) +# (.+)$", (CONFIG / "default.yaml").read_text("utf-8"))
PARAMETERS = {name: f"{text} (default: {value})" for name, value, text in DEFAULTS}
ARGUMENTS = {
    "params_file": "A parameter file like config/default.yaml; arguments override it",
    "namespace": "The node's namespace; a camera is looked for inside it only",
    "use_sim_time": "Follow /clock",
    "bag": "Play this recording through the node, and end with it",
    "demo": "true: publish a built-in scene; or a folder in TUM's layout to replay",
    "demo_seconds": "End the demo after this time",
    "demo_picture": "Where the demo writes its before/after picture",
    **PARAMETERS,
}
# A lost GPU context, and the crashes in native code that one can bring with it.
RESTART = (os.EX_TEMPFAIL, -signal.SIGABRT, -signal.SIGBUS, -signal.SIGSEGV)
PAUSES = (1.0, 2.0, 4.0, 8.0)  # seconds before each restart in a row; then there is none
RECOVERED = 60.0  # seconds of running after which a crash counts as the first again


def on_this_machine_only(env):
    """Humble reads only the old variable, Iron and Jazzy both, and later ones only the new."""
    distro = env.get("ROS_DISTRO")
    old = env.get("ROS_LOCALHOST_ONLY") == "1"
    new = env.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
    return (old and distro in ("humble", "iron", "jazzy")) or (new and distro != "humble")


def transport():
    """The profiles for large messages, for each middleware that the user has not set up."""
    env, profiles = os.environ, {}
    files = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
    others = "FASTDDS_BUILTIN_TRANSPORTS", "FASTDDS_ENVIRONMENT_FILE", "ROS_DISCOVERY_SERVER"
    own = any(map(env.get, files + others)) or any(Path().glob("DEFAULT_FAST*_PROFILES.xml"))
    if not own:
        name = "fastdds_localhost.xml" if on_this_machine_only(env) else "fastdds.xml"
        profiles.update(dict.fromkeys(files, str(CONFIG / name)))
    if not env.get("CYCLONEDDS_URI"):
        profiles["CYCLONEDDS_URI"] = f"file://{CONFIG / 'cyclonedds.xml'}"
    return profiles


def fail(what):
    def stop(_context):
        raise RuntimeError(f"{what} failed; its message is above")

    return OpaqueFunction(function=stop)


def giving_up(status):
    cause = f"a crash ({signal.Signals(-status).name})" if status < 0 else "a lost GPU"
    return (
        f"depth_upsampler has ended {len(PAUSES) + 1} times in a row, last with {cause}, and is "
        "not started again. Run `dsr doctor` to see which compute paths work, or try device:=cpu"
    )


def warn_of_near_misses(names):
    """A launch file that includes this one hands on all its arguments, so others are no error."""
    for name in sorted(names - {*ARGUMENTS, "ros_namespace"}):  # the last is launch_ros's own
        for meant in get_close_matches(name.lower(), ARGUMENTS, 1, cutoff=0.75):
            get_logger("dsr_ros").warning(f"ignoring the argument {name}; did you mean {meant}?")


def nodes(context):
    scope = dict(context.launch_configurations)  # with a group's namespace, which restarts need too
    warn_of_near_misses(scope.keys())
    given = {name: context.launch_configurations[name] for name in ARGUMENTS}
    given = {name: os.path.expanduser(text) for name, text in given.items()}  # noqa: PTH111
    values = {name: given[name] for name in PARAMETERS if given[name]}
    bag, demo = given["bag"], "" if given["demo"].lower() == "false" else given["demo"]
    if bag and demo:
        raise RuntimeError("give either bag:= or demo:=")
    if bag:  # the player waits for each frame, so none grows old by queueing
        values.setdefault("max_age", "60")
    if demo:
        values.update(depth_topic="demo/depth/image", color_topic="demo/color/image")
    parameters = {name: ParameterValue(text, value_type=str) for name, text in values.items()}
    if bag or given["use_sim_time"].lower() == "true":
        parameters["use_sim_time"] = True
    common = {
        "namespace": given["namespace"] or None,
        "parameters": [parameters] if parameters else [],
        "additional_env": transport(),
        "output": "screen",
    }

    def upsampler(crashes=0, pause=0.0):
        start = time.monotonic() + pause

        def ended(event, context):
            if context.is_shutdown or event.returncode == 0:
                return None
            if event.returncode in RESTART:
                before = crashes if time.monotonic() - start < RECOVERED else 0
                if before < len(PAUSES):
                    return restart(before)
                get_logger("dsr_ros").error(giving_up(event.returncode))
            # As a part of a robot's launch file, it must not take the other nodes down with it.
            return fail("depth_upsampler") if bag or demo else None

        arguments = [given["params_file"]]
        return Node(
            package="dsr_ros", executable="upsample", arguments=arguments, on_exit=ended, **common
        )

    def restart(crashes):
        pause = PAUSES[crashes]
        enter = OpaqueFunction(function=lambda context: context.launch_configurations.update(scope))
        start = GroupAction([enter, upsampler(crashes + 1, pause)])
        again = TimerAction(period=pause, actions=[start])
        return [LogInfo(msg=f"starting depth_upsampler again in {pause:g} s"), again]

    def source(module, *arguments):
        def ended(event, context):
            if not context.is_shutdown:
                return fail(f"the {module}") if event.returncode else Shutdown(reason="done")

        command = ["-m", f"dsr_ros.{module}", *arguments]
        return Node(
            executable="python3", exec_name=module, arguments=command, on_exit=ended, **common
        )

    if bag:
        return [upsampler(), source("node.player", bag, given["params_file"])]
    if demo:
        return [
            upsampler(),
            source("demo.camera", demo, given["demo_seconds"], given["demo_picture"]),
        ]
    return [upsampler()]


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, text in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])
