"""Generated scenes, and the cameras that look at them."""
