"""Connections to YARP ports, with timeouts, and their cleanup."""
