# Gazebo's rgbd_camera through ros_gz_bridge, and Gazebo Classic's gazebo_ros_camera.
depth: [depth_image, depth/image_raw, depth]
color: [image, image_raw]
