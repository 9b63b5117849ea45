# Azure_Kinect_ROS_Driver. Nothing is rectified, and the depth camera is tilted.
depth: [depth/image_raw, depth_to_rgb/image_raw]
color: [rgb/image_raw, rgb/image_rect_color, rgb/image_rect]
signature: [depth_to_rgb/image_raw, rgb_to_depth/image_raw]
settings:
  min_range: 0.2
  max_range: 12.0
