"""Starts the upsampler, and on request a demo camera or a bag's replay beside it.

It imports nothing of the package, since `ros2 launch` runs outside the venv that the node uses.
"""

import os
import signal
from pathlib import Path

import yaml
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown, TimerAction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

CONFIG = Path(__file__).parent.parent / "config"
PARAMETERS = yaml.safe_load((CONFIG / "default.yaml").read_bytes())["/**"]["ros__parameters"]
ARGUMENTS = {
    "params_file": "A parameter file like config/default.yaml; arguments override it",
    "namespace": "The node's namespace; a camera is looked for inside it only",
    "use_sim_time": "Follow /clock",
    "bag": "Play this recording through the node, and end with it",
    "demo": "true: publish a built-in scene; or a folder in TUM's layout to replay",
    "demo_seconds": "End the demo after this time",
    "demo_picture": "Where the demo writes its before/after picture",
    **{name: f"See config/default.yaml; by default {value}" for name, value in PARAMETERS.items()},
}
# A lost GPU context, and the crashes in native code that one can bring with it.
RESTART = (os.EX_TEMPFAIL, -signal.SIGABRT, -signal.SIGBUS, -signal.SIGSEGV)


def transport():
    """The profiles for large messages, for each middleware that the user has not set up."""
    env, profiles = os.environ, {}
    discovery = env.get("ROS_AUTOMATIC_DISCOVERY_RANGE")
    local = env.get("ROS_LOCALHOST_ONLY") == "1" or discovery in ("LOCALHOST", "OFF")
    files = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
    others = "FASTDDS_BUILTIN_TRANSPORTS", "FASTDDS_ENVIRONMENT_FILE", "ROS_DISCOVERY_SERVER"
    own = any(map(env.get, files + others)) or any(Path().glob("DEFAULT_FAST*_PROFILES.xml"))
    if not own:
        name = "fastdds_localhost.xml" if local else "fastdds.xml"
        profiles.update(dict.fromkeys(files, str(CONFIG / name)))
    if not env.get("CYCLONEDDS_URI"):
        profiles["CYCLONEDDS_URI"] = f"file://{CONFIG / 'cyclonedds.xml'}"
    return profiles


def fail(what):
    def stop(_context):
        raise RuntimeError(f"{what} failed; its message is above")

    return OpaqueFunction(function=stop)


def nodes(context):
    given = {name: context.launch_configurations[name] for name in ARGUMENTS}
    given = {name: os.path.expanduser(text) for name, text in given.items()}  # noqa: PTH111
    values = {name: given[name] for name in PARAMETERS if given[name]}
    bag, demo = given["bag"], "" if given["demo"].lower() == "false" else given["demo"]
    if bag and demo:
        raise RuntimeError("give either bag:= or demo:=")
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

    def upsampler():
        arguments = [given["params_file"]]
        return Node(
            package="dsr_ros", executable="upsample", arguments=arguments, on_exit=ended, **common
        )

    def ended(event, context):
        if context.is_shutdown or event.returncode == 0:
            return None
        if event.returncode in RESTART:
            again = TimerAction(period=1.0, actions=[upsampler()])
            return [LogInfo(msg="starting depth_upsampler again"), again]
        # As a part of a robot's launch file, it must not take the other nodes down with it.
        return fail("depth_upsampler") if bag or demo else None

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
