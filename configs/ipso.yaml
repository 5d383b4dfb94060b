# The IPSO paper's method (He, Xu, Wang and Hu, 2018): a swarm with differential-evolution steps,
# then Levenberg-Marquardt. Optuna tunes F, CR and the inertia schedule, and here the size too.
#
#   swarmfit sweep TABLE --targets A,B --config configs/ipso.yaml --out runs/ipso
recipe: ipso
trials: 30
space:
  hidden: {low: 4, high: 16}  # the paper has 6
