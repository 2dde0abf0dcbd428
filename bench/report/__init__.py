"""One result record, what follows from it, and the forms in which it is shown."""
