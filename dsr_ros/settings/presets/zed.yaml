# zed-ros2-wrapper, from 5.1 and before. Depth is registered and rectified.
depth: [depth/depth_registered]
color: [rgb/color/rect/image, rgb/image_rect_color]
signature: [depth/depth_info]
settings:
  min_range: 0.1
  max_range: 20.0
