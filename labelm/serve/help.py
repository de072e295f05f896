"""The manual in the browser. A page's address is its path in the project, so its links hold as written."""

import re
from itertools import pairwise

from flask import Response, abort, render_template
from markdown_it import MarkdownIt

from labelm.manual import manual_folder, markdown_of, pages


def manual_file(name: str) -> str | Response:
    """Returns a page as HTML, or a picture. `name` is looked up among the manual's files, never opened."""
    folder = manual_folder()
    files = {
        path.relative_to(folder).as_posix(): path for path in [*pages().values(), *folder.glob("docs/*.png")]
    }
    if name not in files:
        abort(404, "The manual has no such page.")
    if name.endswith(".png"):
        return Response(files[name].read_bytes(), mimetype="image/png")
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = parser.parse(markdown_of(files[name]))
    headings = [
        (opening, text.content) for opening, text in pairwise(tokens) if opening.type == "heading_open"
    ]
    for opening, heading in headings:
        opening.attrSet("id", re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-"))  # as on GitHub
    page = parser.renderer.render(tokens, parser.options, {})
    return render_template("manual.html", title=headings[0][1], page=page)
