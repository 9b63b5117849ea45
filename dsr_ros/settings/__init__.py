"""Parameters, their files, and presets for cameras."""
