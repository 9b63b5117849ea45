# ifm3d-ros2. Each imager is a node of its own; colour is a JPEG, and depth is radial.
depth: ["*/distance"]
color: ["*/rgb"]
signature: ["*/tof_info", "*/distance_noise"]
frame: _optical_link
inverse: true
settings:
  min_range: 0.05
  max_range: 10.0
  radial: true
