"""What a machine is: the NVML query, visibility, architectures and profiles."""
