"""Reading and writing ROS 1 and ROS 2 bags, with no ROS."""

from dsr_ros.bags.folder import is_bag
from dsr_ros.bags.playback import Playback, Tally
from dsr_ros.bags.reader import Bag
from dsr_ros.bags.upsampling import upsample_bag
from dsr_ros.bags.writer import copying

__all__ = ["Bag", "Playback", "Tally", "copying", "is_bag", "upsample_bag"]
