# Isaac Sim's ROS 2 camera helpers, under the names that its examples give them.
depth: [depth]
color: [rgb]
