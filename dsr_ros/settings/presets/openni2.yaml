# openni2_camera and rgbd_launch. With registration on or off, the frame ids tell which.
depth:
  - depth/image_raw
  - depth/image
  - depth_registered/image_raw
  - depth_registered/image
  - depth_registered/image_rect
color: [rgb/image_raw, rgb/image_color, rgb/image_rect_color]
signature: [projector/camera_info]
settings:
  min_range: 0.3
  max_range: 8.0
