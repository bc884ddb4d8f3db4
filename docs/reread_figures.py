"""The table of `reread`'s variants, from the comparison on the development questions."""

from measured import ROOT, signed_points, table

from secondguess.report.results import percent
from secondguess.storage import store


def reread_variants() -> str:
    found = store.read_frame(ROOT / "benchmarks/reread.csv")
    settings = found.drop_duplicates("setting").to_dict("records")
    header = ["", *(f"{one['setting']} ({one['questions']} questions)" for one in settings)]
    rows = []
    for name, own in found.groupby("variant", sort=False):
        cells = [signed_points(row, "over_msp") for row in own.to_dict("records")]
        rows.append([str(name), *(map(percent, own["auroc"]) if name == "`msp`" else cells)])
    return table(header, rows)
