"""Reads the machine's CPUs, memory and environment, and reserves CPUs for timing."""
