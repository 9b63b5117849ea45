# openni2_camera. With its registration on or off, the frame ids tell which.
depth: [depth/image_raw, depth/image]
color: [rgb/image_raw]
signature: [depth/image]
settings:
  min_range: 0.3
  max_range: 8.0
