"""Joins of tables: replicated on the map side, or repartitioned through the shuffle."""
