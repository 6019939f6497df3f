"""Native code for CPUs, through Apache TVM. Only `build` and what it needs import TVM."""
