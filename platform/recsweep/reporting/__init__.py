"""From a sweep to its verdict, tables, figures and page."""
