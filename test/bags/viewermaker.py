"""Recordings as each version of librealsense writes them (src/media/ros and src/media/ros2)."""

import struct

import cv2
import numpy as np
from bagmaker import MS, PERIOD, START, Take
from scipy.spatial.transform import Rotation

DEPTH, COLOR = "/device_0/sensor_0/Depth_0", "/device_0/sensor_1/Color_0"
SENSOR = "/device_0/sensor_0"
TURN, SHIFT = Rotation.from_rotvec([0.01, -0.02, 0.05]), (0.05, 0.01, -0.002)  # depth to colour
UNIT = 0.00025
ROS1 = ["property", "option with a space", "option", "unit in each image"]
SQLITE = ["text", "text with zstd", "text with png", "text without the option"]


class Recording(Take):
    """Four frames of a wall at 1 m. Colour takes `delay` longer than depth to reach the host."""

    def __init__(self, form, delay=0, units=(UNIT,) * 4):
        super().__init__(0, ros1=form in ROS1)
        self.form, self.units, self.rows = form, units, []
        self._calibrate(DEPTH, (24, 32), Rotation.identity(), (0, 0, 0))
        self._calibrate(COLOR, (48, 64), TURN, SHIFT)
        color = np.full((48, 64, 3), (200, 100, 0), "u1")
        for number, unit in enumerate(units):
            taken, time = START + number * PERIOD, (number + 1) * PERIOD
            if number == 0 or unit != units[number - 1]:
                self._state(unit, time - MS if number else 1)
            wall = np.full((24, 32), round(1 / unit), "u2")
            self._frame(DEPTH, wall, "mono16", taken, time, f"depth_units={unit:f};")
            self._frame(COLOR, color, "rgb8", taken, time + delay + 1, "")

    def save(self, folder):
        if self.ros1:
            ends = iter([end for unit in self.units for end in (unit, 0)])

            def append(data):
                appends = self.form == "unit in each image" and len(data) > 1000
                return bytes(data) + (struct.pack("<f", next(ends)) if appends else b"")

            return self.write(folder / "viewer.bag", mangle=append)
        compression = "MESSAGE" if self.form == "text with zstd" else "NONE"
        written = self.write(folder / "viewer", "SQLITE3", compression)
        return (written / "viewer.db3").rename(folder / "viewer.db3")

    def _text(self, topic, time, text):
        self.rows.append((topic, time, self.new("std_msgs/String", text)))

    def _calibrate(self, stream, shape, turn, shift):
        rows, columns = shape
        if self.ros1:
            info = self.info(shape, 0, "")
            info.distortion_model = "Brown Conrady"
            place = self.new("geometry_msgs/Vector3", *shift)
            attitude = self.new("geometry_msgs/Quaternion", *turn.as_quat())
            pose = self.new("geometry_msgs/Transform", place, attitude)
            self.rows += [(f"{stream}/info/camera_info", 1, info), (f"{stream}/tf/0", 1, pose)]
            return
        self._text(
            f"{stream}/camera_info",
            0,
            f"width={columns};height={rows};fx={columns};ppx={columns / 2 - 0.5};fy={columns};"
            f"ppy={rows / 2 - 0.5};model=Brown Conrady;coeffs=0,0,0,0,0",
        )
        rotation = ",".join(f"{value:f}" for value in turn.as_matrix().ravel("F"))
        translation = ",".join(f"{value:f}" for value in shift)
        self._text(f"{stream}/tf/ref_1", 0, f"rotation={rotation};translation={translation}")

    def _state(self, unit, time):
        topic = f"{SENSOR}/option/Depth{' ' if 'space' in self.form else '_'}Units/value"
        if self.form == "property":
            for key, value in (("Depth Units", unit), ("Gain", 16)):
                pair = self.new("diagnostic_msgs/KeyValue", key, f"{value:f}")
                self.rows.append((f"{SENSOR}/property", time, pair))
        elif self.form.startswith("option"):
            self.rows.append((topic, time, self.new("std_msgs/Float32", unit)))
        elif self.form in SQLITE[:3]:
            self._text(topic, time, f"{unit:f}")

    def _frame(self, stream, array, encoding, taken, time, notes):
        topic, name = f"{stream}/image/data", stream.split("/")[-1][:-2]
        if self.ros1:
            version = "1" if self.form == "unit in each image" else "0"
            self.rows.append((topic, time, self.image(array, encoding, taken, version)))
            return
        image = self.image(array, encoding, time, name)
        if self.form == "text with png":
            deep = stream == DEPTH
            png = cv2.imencode(".png", array if deep else array[..., ::-1])[1].tobytes()
            form = "16UC1; compressedDepth png" if deep else "rgb8; png compressed bgr8"
            data = np.frombuffer(bytes(12 * deep) + png, "u1")
            image = self.new("sensor_msgs/CompressedImage", image.header, form, data)
            topic += "/compressedDepth" if deep else "/compressed"
        self.rows.append((topic, time, image))
        clock = f"timestamp_domain=Global Time;system_time=0.000000;timestamp={taken / MS:f};"
        self._text(f"{stream}/image/metadata", time, f"Frame number=1;{clock}{notes}")
