# Every parameter with its default. Copy this file and pass it as params_file:=, or give single
# values as launch arguments. `auto` leaves a value to the camera's preset (cameras/) or the model.
# The range limits, points_step and the last two groups can be changed while running.
/**:
  ros__parameters:
    # Topics
    camera: auto             # The driver's preset; auto finds it by its topics
    depth_topic: auto        # The depth image, raw or compressed
    color_topic: auto        # The colour image, raw or compressed
    depth_info_topic: auto   # Its camera_info; auto: beside the depth
    color_info_topic: auto   # Its camera_info; auto: beside the colour
    scale: 0                 # Above 0: use no colour, and enlarge by this factor

    # The camera
    depth_unit: auto         # Metres per input value; auto: 0.001 for 16 bits, 1 for 32FC1
    radial: auto             # The input is range along the ray, not z
    min_range: auto          # Nearer readings are invalid (m)
    max_range: auto          # Farther readings are invalid (m)
    depth_rectified: auto    # The depth is rectified; auto: by its camera_info and name
    color_rectified: auto    # The colour is rectified; auto: by its camera_info and name
    extrinsics: auto         # The depth camera's pose in the colour camera's frame; auto: from TF

    # Time
    stamp_offset: 0.0        # How much later depth is stamped (s)
    max_skew: 0.02           # Colour further from depth is not used (s)
    keep_depth_stamp: false  # The output never takes the colour's stamp
    color_wait: 0.15         # How long live depth waits for colour (s)
    max_age: 0.5             # A live frame that waits longer is dropped (s)

    # Output
    view: color              # Whose view the output has: color or depth
    rectify: true            # Output through a perfect lens; false keeps the raw grid
    output_fraction: 1.0     # Of the colour's width and height
    output_encoding: auto    # 16UC1 (mm) or 32FC1 (m); auto: as the input
    points_step: 1           # One point for each block this many pixels wide

    # Cleaning
    temporal: true           # Fuse each frame with those before it
    smoothing: 1.0           # How much noise is removed; 0 is none
    fill_holes: false        # Fill holes, and mark them in the mask

    # Computation
    model: sensor            # sensor, bicubic, paper, or a model's folder
    device: auto             # auto, cpu, cuda, tensorrt or torch
    threads: auto            # CPU threads

    # Refinement
    refine: true             # Refine the network's output
    affinity: auto           # Weight of the 7x7 term
    variation: auto          # Weight of total variation
    rounds: auto             # IRLS rounds
    steps: auto              # CG steps in each round
