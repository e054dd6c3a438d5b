"""Drives a built CLI against real providers, on servers that it starts on loopback."""
