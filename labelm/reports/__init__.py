"""What is made of a file for people to read: reports, figures and tables."""

from labelm.reports.export import export_session, export_table, write_predictions
from labelm.reports.pictures import save_calibration_figure, save_overview_figure
from labelm.reports.report import leave_report, write_report

__all__ = [
    "export_session",
    "export_table",
    "leave_report",
    "save_calibration_figure",
    "save_overview_figure",
    "write_predictions",
    "write_report",
]
