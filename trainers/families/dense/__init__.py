"""Dense networks: a swarm finds the starting weights, and a refiner improves them."""
