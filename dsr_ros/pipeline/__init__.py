"""The way of a frame: `program.STAGES` lists the stages, and each has a file of its name."""
