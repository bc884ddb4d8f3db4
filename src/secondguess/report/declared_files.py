"""A declared table's file names itself in its first line, so that it is known once it is stale."""

from pathlib import Path

TEXT_FILE = "tables.txt"


def opening_line(name: str) -> str:
    return f"% Made by secondguess from the study's table '{name}'."


def declared_files(folder: Path) -> list[Path]:
    """Return the files of declared tables. A copy under another name is the user's own."""

    def is_declared(file: Path) -> bool:
        with file.open(encoding="utf-8", errors="replace") as lines:
            return lines.readline().startswith(opening_line(file.stem))

    return [
        folder / TEXT_FILE,
        *(f for f in folder.glob("*.tex") if f.is_file() and is_declared(f)),
    ]
