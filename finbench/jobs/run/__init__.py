"""Measuring a plan's cases, each in its device's child process, and saving their rows."""
