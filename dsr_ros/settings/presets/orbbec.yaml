# OrbbecSDK_ROS2. With depth_registration on or off, the frame ids tell which.
depth: [depth/image_raw]
color: [color/image_raw, color/image_rect_color, color/image_rect]
signature: [depth_filter_status]
settings:
  min_range: 0.1
  max_range: 10.0
