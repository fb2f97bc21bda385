"""The views of a run that lie in its folder: `report.html`, `pareto.png` and `leaderboard.csv`."""

from dse.results.report.page import render_page
from dse.results.report.picture import draw_front
from dse.results.runs.folder import RunFolder
from dse.results.runs.leaderboard import csv_of, rows_of
from dse_base.files import write_atomically


def write_views(folder: RunFolder, *, running: bool = False) -> None:
    contents, records = folder.read()
    rows = rows_of(records, contents)
    write_atomically(folder.leaderboard, csv_of(rows))
    write_atomically(folder.report, render_page(folder, contents, rows, running=running))
    write_atomically(folder.picture, draw_front(contents, rows))
