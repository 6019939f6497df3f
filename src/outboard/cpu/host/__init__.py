"""The generated code around the kernels: entry points, guards, workers and allocation."""
