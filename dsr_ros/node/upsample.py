"""The depth_upsampler node."""

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.msg import SetParametersResult
from rclpy.parameter import Parameter

from dsr_ros.errors import DsrError
from dsr_ros.messages import Source
from dsr_ros.node.diagnosis import ERROR, OK, WARN, figures, judge
from dsr_ros.node.finder import Finder
from dsr_ros.node.health import gist
from dsr_ros.node.inputs import Inputs
from dsr_ros.node.outputs import Outputs
from dsr_ros.node.parameters import ConfiguredNode
from dsr_ros.node.process import STEADY
from dsr_ros.node.worker import Worker
from dsr_ros.settings.parameters import RULES

NAME = "depth_upsampler"


class DepthUpsampler(ConfiguredNode):
    def __init__(self, params_file: str = "") -> None:
        super().__init__(NAME, params_file)
        self.add_on_set_parameters_callback(self._set)
        self._finder = Finder(self, self.settings)
        self._inputs: Inputs | None = None
        self._worker = Worker(lambda: self.settings, Outputs(self), self.get_logger())
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 5)
        self._previous = self._said = ""
        self.create_timer(0.2, self._follow, clock=STEADY)
        self.create_timer(1.0, self._report, clock=STEADY)

    def work(self) -> None:
        self._worker.run()

    def _follow(self) -> None:
        if source := self._better_source():
            if self._inputs:
                self._inputs.close()
            self._inputs = Inputs(self, source, self._worker.backlog.put)
            self.get_logger().info(f"using the {source}")
        if self._inputs and self._worker.path:
            self._inputs.follow(resting=not self._worker.needed)

    def _better_source(self) -> Source | None:
        """Once a camera has delivered, the node stays with it, and only its colour may yet join."""
        if self._inputs is None:
            return self._finder.look()
        current = self._inputs.source
        delivered = self._inputs.followers["depth"].rate.total
        if delivered and (current.color or self.settings.scale):
            return None
        source = self._finder.look()
        if source is None or source == current:
            return None
        return source if not delivered or (source.depth == current.depth and source.color) else None

    def _report(self) -> None:
        if self._inputs is None:
            level, message = ERROR, self._finder.problem
        elif not self._worker.path:
            level, message = WARN, "warming up; the first start compiles kernels"
        else:
            level, message = judge(self._inputs, self._worker.health)
        self._log(level, message)
        status = DiagnosticStatus(
            level=level,
            name=self.get_fully_qualified_name(),
            message=message,
            hardware_id=self._inputs.source.depth if self._inputs else "",
            values=figures(self._inputs, self._worker.health, self._worker.path),
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)

    def _log(self, level: bytes, message: str) -> None:
        """A problem is logged once two reports in a row have had it."""
        lasting, self._previous = gist(message) == self._previous, gist(message)
        if level != OK and lasting:
            self._worker.warn(message)
        elif level == OK and message != self._said:
            self.get_logger().info(message)
        if level == OK or lasting:
            self._said = message

    def _set(self, parameters: list[Parameter]) -> SetParametersResult:
        values = {each.name: each.value for each in parameters if each.name in RULES}
        try:
            self.settings = self.settings.updated(values)
        except DsrError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)
