"""What the clusters are, and which rows fit none: profiles, names, rules and outliers."""

from covey.explain.outliers import OutlierModel, fit_outliers, reasons
from covey.explain.summary import explain

__all__ = ["OutlierModel", "explain", "fit_outliers", "reasons"]
