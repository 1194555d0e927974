"""`lowerdeck explain` as a library: what the compiler made of each kernel, and why."""

from lowerdeck.explain.collect import explain
from lowerdeck.explain.html import to_html
from lowerdeck.explain.report import Report, to_json
from lowerdeck.explain.text import to_text

__all__ = ["Report", "explain", "to_html", "to_json", "to_text"]
