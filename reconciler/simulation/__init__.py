"""Both ports in virtual time."""
