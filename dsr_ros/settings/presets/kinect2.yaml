# kinect2_ros2. The bridge has to run with publish_tf. Only its rect depth has the calibrated shift.
depth: [sd/image_depth_rect, sd/image_depth, qhd/image_depth_rect, hd/image_depth_rect]
color: [qhd/image_color_rect, qhd/image_color, hd/image_color_rect, hd/image_color]
signature: [sd/image_ir, sd/image_ir_rect]
frame: _ir_optical_frame
baseline: -0.052
settings:
  min_range: 0.4
  max_range: 8.0
