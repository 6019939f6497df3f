"""Custom C++ operators: the header in `include/`, and how to build, check and call a library."""
