"""What is made of a file for people to read: reports, figures and tables."""

from labelm.reports.export import export_session, write_predictions
from labelm.reports.listing import list_folder, scores_text
from labelm.reports.pictures import save_calibration_figure, save_overview_figure
from labelm.reports.report import Report, leave_report, write_reports

__all__ = [
    "Report",
    "export_session",
    "leave_report",
    "list_folder",
    "save_calibration_figure",
    "save_overview_figure",
    "scores_text",
    "write_predictions",
    "write_reports",
]
