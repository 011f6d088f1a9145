"""Results as tables, and as one self-contained HTML page."""

from sensorimotor.reports.page import Picture, Table, build_failure_table, render_page

__all__ = ["Picture", "Table", "build_failure_table", "render_page"]
