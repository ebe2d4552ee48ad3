"""From a command's arguments to its cases, each on a chosen device."""
