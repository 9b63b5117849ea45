# The default model: a cleaning network, and the progressive network at depth edges.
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
  {affinity: 1.2, variation: 0.05, edge: 2, growth: 1, rounds: 1, steps: 2, depth_spread: 0.4, color_spread: 0.7}
scales:
  4: {layers: {widths: [16, 32, 40], blocks: [1, 1, 2]}, steps: 24000, rate: 0.0015}
  2: {layers: {widths: [16, 32], blocks: [1, 1]}, steps: 24000, rate: 0.0015, crop: 48, batch: 16, after: 4}
  8: {layers: {widths: [16, 32, 40], blocks: [1, 2, 3]}, steps: 14000, rate: 0.0015, crop: 96, batch: 8, after: 4}
  1: {layers: {widths: [16, 32], blocks: [1, 1]}, steps: 10000, rate: 0.0015, crop: 48, batch: 16, after: 2}
