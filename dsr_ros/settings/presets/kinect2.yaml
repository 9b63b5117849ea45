# kinect2_ros2. The bridge has to run with publish_tf.
depth: [sd/image_depth, sd/image_depth_rect]
color: [qhd/image_color_rect, qhd/image_color, hd/image_color_rect, hd/image_color]
settings:
  min_range: 0.4
  max_range: 8.0
