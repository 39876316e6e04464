"""Turns results into what people read: tables, reports and the progress display."""
