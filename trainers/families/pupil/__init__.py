"""The compact model: a network that learns what a teacher answers on made-up inputs."""
