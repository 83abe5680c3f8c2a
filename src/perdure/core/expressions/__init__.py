"""Templates: JSON trees whose strings are Jinja. Pure, deterministic and bounded in work."""

from perdure.core.expressions.evaluate import render
from perdure.core.expressions.meter import FUEL, QUICK_FUEL, ExpressionError, OutOfFuel
from perdure.core.expressions.names import Read, reads
from perdure.core.expressions.syntax import as_condition

__all__ = ["FUEL", "QUICK_FUEL", "ExpressionError", "OutOfFuel", "Read", "as_condition", "reads", "render"]
