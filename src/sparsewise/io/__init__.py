"""Tables and model files."""

from sparsewise.io.learning import learn_recipe
from sparsewise.io.recipe import Batch, Recipe, Substitutions
from sparsewise.io.rows import Column, Rows
from sparsewise.io.table import Table, open_table

__all__ = ["Batch", "Column", "Recipe", "Rows", "Substitutions", "Table", "learn_recipe", "open_table"]
