# realsense-ros 4.5x, and recordings of the RealSense Viewer. Depth is taken unaligned.
depth: [depth/image_rect_raw, "*/Depth_0/image/data"]
color: [color/image_raw, color/image_rect_raw, "*/Color_0/image/data"]
settings:
  min_range: 0.05
  max_range: 10.0
  color_rectified: false  # a D405's colour topic says rect only because depth shares its sensor
