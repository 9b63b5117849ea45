# depthai-ros, and its examples. Aligned depth has the colour's frame id, but no distortion.
depth: [stereo/image_raw, stereo/depth]
color: [rgb/image_raw, rgb/image_rect, color/image]
