"""Finds the journaling Pulumi CLI, downloading it if need be, and becomes it.

Every run imports launch, locations, manifest, platforms, hosts and messages. Those keep to cheap
imports (no pathlib, typing or dataclasses), and load the other modules only when they need them.
"""
