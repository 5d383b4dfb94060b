# A first look in a few seconds: the default search, cut short.
#
#   swarmfit sweep TABLE --targets A,B --config configs/quick.yaml --out runs/quick
#
# Run it again with a larger --trials to carry on from where it stopped.
trials: 8
folds: 3
seeds: 3
