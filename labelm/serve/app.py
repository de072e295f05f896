"""The addresses. A request names a session by its entry in the index, and never by a path to open."""

import mimetypes

from flask import Flask, Response, abort, jsonify, request
from werkzeug.exceptions import HTTPException

from labelm.catalog import Entry
from labelm.errors import InputError, LabelmError
from labelm.serve import jobs
from labelm.serve.access import Access
from labelm.serve.board import Board
from labelm.serve.help import manual_file
from labelm.serve.views import live_view, matching, table_view
from labelm.serve.workers import Workers

_ROWS = 100  # of the table, unless the page asks for more
_MOST_EXPORTED = 50
_MOST_COMPARED = 200  # a report holds all its sessions in memory
_REPORTS_HELP = b'<a href="/manual/docs/publish.md#make-a-report" style="float: right; margin: 1em">Help</a>'
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


def make_app(board: Board, workers: Workers, access: Access) -> Flask:
    """Returns the web application: the page, the JSON that it asks for, and the downloads."""
    app = Flask(__name__)
    # Windows takes these from its registry, where they may be wrong, and a browser would then refuse them.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")

    def ticked() -> list[Entry]:
        listed = {entry["file"]: entry for entry in board.look().entries if entry["file"]}
        files = dict.fromkeys(request.args.getlist("file"))
        if not files or not files.keys() <= listed.keys():
            abort(404, "There is no such session in this folder.")
        return [listed[file] for file in files]

    def to_open(most: int, command: str) -> list[Entry]:
        """Unreadable files are among them, so that a download can name what it leaves out."""
        entries = ticked()
        if all("error" in entry for entry in entries):
            raise InputError("\n".join(f"Left out: {entry['file']}: {entry['error']}" for entry in entries))
        if len(entries) > most:
            raise InputError(f"This takes at most {most} sessions. Tick fewer, or use `labelm {command}`.")
        return entries

    @app.before_request
    def admit() -> None:
        access.check(request)

    @app.after_request
    def protect(response: Response) -> Response:
        access.remember(request, response)
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        return Response(error.description, error.code, mimetype="text/plain")

    @app.errorhandler(LabelmError)
    def complain(error: LabelmError) -> Response:
        status = 400 if isinstance(error, InputError) else 500
        return Response(str(error).encode(errors="replace"), status, mimetype="text/plain")

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    app.add_url_rule("/manual/<path:name>", view_func=manual_file)

    @app.get("/api/live")
    def live() -> Response:
        return jsonify(live_view(board, workers, request.args.get("file")))

    @app.get("/api/sessions")
    def sessions() -> Response:
        asked = request.args
        most = asked.get("rows", _ROWS, int)
        return jsonify(table_view(board.look(), asked.get("q", ""), asked.get("sort"), most))

    @app.get("/report")
    def report() -> Response:
        html = workers.result(jobs.report, to_open(_MOST_COMPARED, "report"))
        return Response(html.replace(b"<body>", b"<body>" + _REPORTS_HELP, 1), mimetype="text/html")

    @app.get("/figures-<any(pdf, svg):file_format>.zip")
    def figures(file_format: str) -> Response:
        entries = to_open(_MOST_COMPARED, "report")
        with_titles = "without_titles" not in request.args
        return _download(workers.result(jobs.figures, entries, file_format, with_titles), "application/zip")

    @app.get("/tables.zip")
    def tables() -> Response:
        return _download(workers.result(jobs.tables, to_open(_MOST_EXPORTED, "export")), "application/zip")

    @app.get("/session-list.csv")
    def table() -> Response:
        look = board.look()
        if "file" in request.args:
            entries = ticked()
        elif look.unread:
            raise InputError("The folder is still being indexed, so the table would lack sessions.")
        else:
            entries = matching(look, request.args.get("q", ""), request.args.get("sort"))
        if not entries:
            abort(404, "No session matches.")
        return _download(workers.result(jobs.table, entries), "text/csv")

    return app


def _download(content: bytes, mimetype: str) -> Response:
    return Response(content, mimetype=mimetype, headers={"Content-Disposition": "attachment"})
