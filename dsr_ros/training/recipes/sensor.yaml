# The default model: the progressive network, for real cameras.
architecture: progressive
domain: log
guard: true
edges_only: true
inputs: sensor
loss: {l1: 1, farther: 0.1}
generated: 0.6
rooms: 0.85
reuse: 3
cleaning: {layers: {widths: [16, 32, 48, 48, 48], blocks: [1, 1, 1, 1, 1]}, steps: 60000, rate: 0.0025, crop: 128, batch: 6}
hold_out: [Playtable, Laundry, Moebius]
refinement:
  {affinity: 0.4, variation: 0.2, edge: 0.5, growth: 1, rounds: 1, steps: 2, depth_spread: 0.75, color_spread: 0.7}
scales:
  4: {layers: {widths: [16, 32, 40], blocks: [1, 1, 2]}, steps: 50000, rate: 0.003}
  2: {layers: {widths: [16, 32], blocks: [1, 1]}, steps: 44000, rate: 0.003, crop: 48, batch: 16, after: 4}
  8: {layers: {widths: [16, 32, 40], blocks: [1, 2, 3]}, steps: 42000, rate: 0.003, crop: 96, batch: 8, after: 4}
  1: {layers: {widths: [16, 32], blocks: [1, 1]}, steps: 20000, rate: 0.003, crop: 48, batch: 16, after: 2}
