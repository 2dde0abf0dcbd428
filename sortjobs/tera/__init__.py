"""TeraGen, TeraSort and TeraValidate."""

from sortjobs.tera.jobs import teragen, terasort, teravalidate

__all__ = ["teragen", "terasort", "teravalidate"]
