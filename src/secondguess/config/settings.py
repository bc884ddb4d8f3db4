"""How every mapping in a study is read, and how its faults are worded."""

from typing import Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from secondguess.errors import unknown


def _is_choice(annotation: Any) -> bool:
    return get_origin(annotation) is Literal or any(map(_is_choice, get_args(annotation)))


class Settings(BaseModel):
    # Not strict: values nested in `--config` arrive as strings.
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        validate_default=True,
        use_attribute_docstrings=True,
    )
    # With one of these keys, an entry's `name` is the user's own text, and not a built-in one.
    named_by: ClassVar[set[str]] = set()

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, data: Any) -> Any:
        """Keys and built-in names count in any letter case, and an empty key as left out."""
        if not isinstance(data, dict):
            return data
        for name in map(str, data):
            if cls.model_config["extra"] == "forbid" and name.lower() not in cls.model_fields:
                raise ValueError(unknown("key", name, cls.model_fields))
        given = {str(name).lower(): value for name, value in data.items() if value is not None}
        fixed = {name for name, field in cls.model_fields.items() if _is_choice(field.annotation)}
        fixed |= cls.named_by - {"path", "hub"}
        if cls.named_by and not cls.named_by & given.keys():
            fixed.add("name")
        return {k: v.lower() if k in fixed and isinstance(v, str) else v for k, v in given.items()}

    def over(self, base: Self) -> Self:
        """Return `base`, with the keys that were written here."""
        return base.model_copy(update={key: getattr(self, key) for key in self.model_fields_set})


def explain(error: ValidationError) -> list[str]:
    """Return one line for each of the first few faults."""
    lines = []
    for fault in error.errors()[:6]:
        steps = [step for step in fault["loc"] if "[" not in str(step)]  # not a union's branches
        place = "".join(f"[{s + 1}]" if isinstance(s, int) else f".{s}" for s in steps).lstrip(".")
        if fault["type"] == "value_error":
            message = str(fault["ctx"]["error"])
        elif fault["type"] == "missing":
            message = "this key is required. Add it."
        elif fault["type"] == "model_type":
            message = f"write `key: value` pairs here, not {fault['input']!r}."
        elif fault["type"] == "string_type":
            message = f"it should be a text, not {fault['input']}. Put a name in quotes."
        else:
            message = f"{fault['msg'].replace('Input', 'it')}, not {fault['input']!r}."
        lines.append(f"{place}: {message}" if place else message)
    return lines
