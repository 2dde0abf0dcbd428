"""Typer's usage errors quote the arguments, which may be URLs with credentials."""

from typing import Any

from typer.core import TyperCommand

from sortcore.storage.urls import redact


class DiscreetCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except Exception as error:  # Typer does not export the class of these errors.
            if hasattr(error, "message"):
                error.message = redact(error.message)
            raise
