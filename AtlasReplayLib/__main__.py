"""Lets `python -m AtlasReplayLib` stand in for `atlas-replay`."""

from AtlasReplayLib.cli.main import program

if __name__ == "__main__":
    raise SystemExit(program())
