"""Read report.html without a browser."""

import contextlib
import html
import re


def words(page):
    """Return what the page says before its script runs."""
    return html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"(?s)<(script|style).*?</\1>", "", page)))


def run_programs(folder):
    """Run each program on the page of the study `mine`, and return the variables that it sets."""
    page, found = (folder / "results/mine/report.html").read_text(encoding="utf-8"), []
    with contextlib.chdir(folder):
        for program in re.findall(r"(?s)<pre[^>]*><code>(.*?)</code>", page):
            found.append({})
            exec(html.unescape(program), found[-1])
    return found
