"""`python -m waygraph`."""

from waygraph.cli.main import main

main()
