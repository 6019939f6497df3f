"""The public functions. `outboard` exports them. Each imports only what it needs."""
