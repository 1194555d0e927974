"""Who frees each buffer of a module, on which paths, and where the missing deallocs belong."""

from lowerdeck.analysis.ownership.functions import FunctionOwnership, analyze_ownership
from lowerdeck.analysis.ownership.model import Finding

__all__ = ["Finding", "FunctionOwnership", "analyze_ownership"]
