# realsense-ros 4.5x, and recordings of the RealSense Viewer. Unaligned depth comes first.
depth: [depth/image_rect_raw, "*/Depth_0/image/data", aligned_depth_to_color/image_raw]
color:
  - color/image_raw
  - color/image_rect_raw  # a D405's
  - "*/Color_0/image/data"
  - color/image_rect_color
  - color/image_rect
signature: [depth/metadata, extrinsics/depth_to_color, "*/Depth_0/image/data"]
settings:
  min_range: 0.05
  max_range: 10.0
