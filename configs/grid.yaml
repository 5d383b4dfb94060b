# A grid of recipes, hidden sizes and seeds at the published settings. With no budget, each cell
# is tried exactly once; more --trials go to Optuna.
#
#   swarmfit sweep TABLE --targets A,B --config configs/grid.yaml --out runs/grid
recipes: [psobp, ipso]
hidden: [4, 6, 8, 12, 16]
folds: 1
repeats: 5  # seeds per cell
seeds: 10  # further seeds for the best cell; the best of them all is the model
