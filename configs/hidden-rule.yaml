# The write-up's way to size the hidden layer: take a rule of thumb, try 2 either side, judge each
# size by 3 seeds, and give the best size 3 more. The best of all these seeds is the model.
#
#   swarmfit sweep TABLE --targets A,B --config configs/hidden-rule.yaml --out runs/rule
recipe: psobp
folds: 1
repeats: 3
seeds: 3
space:
  hidden: sqrt  # ceil(sqrt(inputs x outputs)); or sqrt+1, or half: ceil((inputs + outputs) / 2)
  hidden_offset: [-2, -1, 0, 1, 2]
