"""`waygraph db backup` and `restore`."""

import typer

app = typer.Typer()
