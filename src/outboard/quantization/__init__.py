"""Makes an int8 model of a float one, from sample inputs."""
