"""A dense network in training: its shape, starting weights, loss and gradient."""
