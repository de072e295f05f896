"""What is made of a file for people to read: reports, figures and tables."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Report",
    "export_session",
    "export_table",
    "leave_report",
    "save_calibration_figure",
    "save_overview_figure",
    "write_predictions",
    "write_reports",
]

if TYPE_CHECKING:
    from labelm.reports.export import export_session, export_table, write_predictions
    from labelm.reports.pictures import save_calibration_figure, save_overview_figure
    from labelm.reports.report import Report, leave_report, write_reports
else:
    # Imported on first use: a report needs no pandas, and a table no matplotlib.
    _HOMES = {
        "export_session": "export",
        "export_table": "export",
        "write_predictions": "export",
        "save_calibration_figure": "pictures",
        "save_overview_figure": "pictures",
        "Report": "report",
        "leave_report": "report",
        "write_reports": "report",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'labelm.reports' has no attribute {name!r}")
        return getattr(import_module(f"labelm.reports.{_HOMES[name]}"), name)
