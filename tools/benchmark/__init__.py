"""The parts of tools/bench. A new case is a function, and a line in cases.py."""
