"""A plan as one self-contained HTML page."""

from cleveragents.presentation.web.page import ReportSummary, write_report

__all__ = ["ReportSummary", "write_report"]
