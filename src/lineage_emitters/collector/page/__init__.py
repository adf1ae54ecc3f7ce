"""The web page: its files, its session, and the layout of its graph."""

from lineage_emitters.collector.page.serving import routes

__all__ = ["routes"]
