"""Running commands where the kernel holds the policy."""
