"""A built-in camera, for trying the node without one."""
