"""One file per swarm, named as the `swarm` setting; files that start with _ are shared.

A swarm's file defines:

- `move(swarm, rules, t)`, which edits `swarm.trial`, which starts as the positions;
- `DRAWS`, how many planes of `swarm.noise` it reads (else 2);
- `GREEDY`, whether a particle refuses a trial that is worse than its position (else False);
- `READS_FITNESS`, whether it reads `swarm.fitness` (else True); if not, scoring may stop early;
- `INERTIA`, whether `rules.inertia` means anything to it (else False).
"""
