"""What the operating system and the CPU provide: files, the cache folder, memory, forks."""
