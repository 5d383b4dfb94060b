# The wine experiment of He, Xu, Wang and Hu (2018): six ways to start an 11-6-1 network, each
# refined by Levenberg-Marquardt. The table is UCI's Wine Quality (Cortez et al., 2009).
#
#   swarmfit compare winequality-red.csv --config configs/wine.yaml --out runs/wine
targets: quality
recipes: [ipso, bpnn, denn, psonn, apsonn, acpsonn]
seeds: 30
split: random
test_size: 0.0625  # about 100 of the 1,599 red wines
space:
  rows: 1000  # each seed draws its own training rows, the same for every recipe
  goal: 0.05  # the paper's error goal
tolerance: [0.5, 1, 1.5]  # in grades; the paper does not say what it counts as accurate
