# The PSO-BP write-up: a particle swarm, then gradient descent, searched over the write-up's own
# ranges. Unlike there, the settings and the winner are chosen on validation rows.
#
#   swarmfit sweep TABLE --targets A,B --config configs/psobp.yaml --out runs/psobp
recipe: psobp  # Optuna tunes its swarm and its gradient descent
split: ordered  # the last 20% of the rows are the test
folds: 1  # one validation split
trials: 40
seeds: 3  # further seeds for the best trial
space:
  hidden: {low: 4, high: 12}  # a range
  activation: [tanh, relu]  # choices
