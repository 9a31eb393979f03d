"""`python -m reconciler` is the same command as `tidepool`."""

from reconciler.cli.main import main

main(prog_name="tidepool")
