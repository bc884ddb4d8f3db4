"""The tables that a study declares for a manuscript."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, field_validator

from secondguess.config.fields import NAMED, Name, Names
from secondguess.config.settings import Settings


class Wording(Settings):
    """A title or a caption. A bare string stands for `text`."""

    text: str | None = None
    """Shown as it is written: `&`, `%` and the like are escaped."""
    latex: str | None = None
    """What the LaTeX file gets instead."""

    @field_validator("latex")
    @classmethod
    def _is_whole(cls, latex: str | None) -> str | None:
        """Catch the slips that would break the table around it."""
        bare = re.sub(r"\\.", "", latex or "")
        if re.search(r"[\x00-\x09\x0b-\x1f]", latex or ""):
            raise ValueError("YAML reads `\\t` or `\\b` in double quotes. Use single quotes.")
        if bare.count("{") != bare.count("}") or bare.count("$") % 2:
            raise ValueError(
                "a brace or a `$` has no partner. Add it, or write `\\$` for a dollar."
            )
        if "%" in bare:
            raise ValueError("`%` starts a comment in LaTeX. Write `\\%`.")
        for character in (character for character in "&#" if character in bare):
            raise ValueError(f"a bare `{character}` would break the table. Write `\\{character}`.")
        return latex


def _text(value: Any) -> Any:
    return {"text": value} if isinstance(value, str | int | float) else value


Worded = Annotated[Wording, BeforeValidator(_text)]


class PaperTable(Settings):
    name: Name
    """The file is `paper_figures/<study>/<name>.tex`, and the label `tab:<name>`."""
    rows: Names = None
    """[Names](../docs/tables.md#rows-and-columns), in their order. By default, every detector."""
    columns: Names = None
    """Likewise. By default, every dataset. `mean` averages the table's datasets."""
    metric: Names = None
    """One, or several side by side. By default, the study's."""
    model: Names = None
    """By default, each model has a block of rows."""
    label: Names = None
    """By default, each dataset's first."""
    level: Literal["answer", "claim"] | None = None
    """Whose scores it shows. By default answers', unless the study has only claims."""
    titles: dict[str, Worded] = {}
    """What to print for a name. Like the caption, a text or `{latex: ...}`."""
    caption: Worded | None = None
    """It stands before the legend."""
    legend: bool = True
    """Whether the caption goes on to explain the numbers and the marks."""
    uncertainty: Literal["interval", "spread", "none"] | None = None
    """What follows each number. By default the spread over `seeds`, or else the 95% interval."""
    width: Literal["column", "page"] | None = None
    """One of ACL's two columns, or both. By default, one if that is enough."""

    @field_validator("name")
    @classmethod
    def _is_file_name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", name):
            raise ValueError(
                "it names a file for LaTeX: use only ASCII letters, digits, '_' and '-', and "
                "start with a letter or digit. Words for the reader go in `caption`."
            )
        return name


def _files_differ(tables: list[PaperTable]) -> list[PaperTable]:
    """Some file systems ignore letter case, and a label has `-` for `_`."""
    names = [table.name.lower().replace("_", "-") for table in tables]
    for table, name in zip(tables, names, strict=True):
        if names.count(name) > 1:
            raise ValueError(f"two tables are called '{table.name}', or nearly. Rename one.")
    return tables


PaperTables = Annotated[list[PaperTable], NAMED, AfterValidator(_files_differ)]
