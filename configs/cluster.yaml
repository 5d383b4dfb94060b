# A long sweep on a running Ray cluster. Set MLFLOW_TRACKING_URI to log to a team's server.
#
#   swarmfit sweep TABLE --targets A,B --config configs/cluster.yaml --out runs/long
address: auto  # the cluster that this machine belongs to; or HOST:PORT of its head
workers: 64  # an autoscaler is asked for this many
cpus_per_actor: 1
lookahead: 512  # 8 x workers keeps them busy; it changes the result, and workers does not
trials: 2000
seeds: 64
experiment: swarmfit-cluster
