"""Settings as a node's parameters."""

from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from dsr_ros.messages import Settings, read_parameters
from dsr_ros.settings.files import SIM_TIME
from dsr_ros.settings.parameters import AUTO, RULES, Rule, near_miss

_REMAPPABLE = {
    "depth_topic": "depth/image",
    "color_topic": "color/image",
    "depth_info_topic": "depth/camera_info",
    "color_info_topic": "color/camera_info",
}


class ConfiguredNode(Node):
    """A node whose `settings` come from a file, then remappings, then ROS parameters."""

    def __init__(self, name: str, params_file: str = "", owner: str = "") -> None:
        """`owner` is the node whose section of the file counts, if that is not this one."""
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        address = f"{self.get_namespace().rstrip('/')}/{owner or self.get_name()}"
        values = read_parameters(params_file, address) if params_file else {}
        if values.pop(SIM_TIME, False):
            self.set_parameters([Parameter(SIM_TIME, value=True)])
        for key, topic in _REMAPPABLE.items():
            remapped = self.resolve_topic_name(topic)
            if remapped != self.resolve_topic_name(topic, only_expand=True):
                values[key] = remapped
        # A launch file may give all its nodes the same parameters, so other names are no error.
        for key, parameter in self.get_parameters_by_prefix("").items():
            if key in RULES:
                values[key] = parameter.value
                self.undeclare_parameter(key)
            elif meant := near_miss(key):
                self.get_logger().warning(f"ignoring the parameter {key}; did you mean {meant}?")
        self.settings = Settings().updated(values)
        for key, rule in RULES.items():
            value = _as_parameter(getattr(self.settings, key))
            self.declare_parameter(key, value, _describe(rule), ignore_override=True)


def _as_parameter(value: Any) -> Any:
    return AUTO if value is None else list(value) if isinstance(value, tuple) else value


def _describe(rule: Rule) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=rule.description,
        additional_constraints=rule.expected,
        read_only=not rule.live,
        dynamic_typing=True,  # 2 for 2.0, and `auto`
    )
    if rule.limits:
        low, high = map(rule.kind, rule.limits)
        if rule.kind is int:
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor
