"""What a saved classifier must look like, and messages that name the place where it does not."""

import difflib
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from attrlens.data.names import as_label
from attrlens.errors import AttrlensError

FORMAT = 1
_Number = Annotated[float, Field(gt=-1e12, lt=1e12, allow_inf_nan=False)]  # or a score overflows
_Text = Annotated[str, Field(pattern=r"\S")]


class _Object(BaseModel, strict=True, extra="allow"):
    """Fields of the user's own are kept, unless they look like a slip."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_slips(cls, value: Any) -> Any:
        for key in value.keys() - cls.model_fields.keys() if isinstance(value, dict) else ():
            if close := difflib.get_close_matches(key.lower(), cls.model_fields, n=1, cutoff=0.75):
                raise ValueError(f"unknown field {key!r}. Did you mean {close[0]!r}?")
            if "attributes" in cls.model_fields and isinstance(value[key], int | float):
                raise ValueError(f"{key!r} has a weight, but stands outside 'attributes'.")
        return value


class _Class(_Object):
    name: str = ""
    bias: _Number
    attributes: dict[_Text, _Number]


class _File(_Object):
    format: Literal[1]
    backbone: str
    classes: dict[_Text, _Class]
    trained_on: str = ""
    temperature: Annotated[float, Field(gt=1e-12, lt=1e12)] = 1

    @field_validator("classes")
    @classmethod
    def _usable(cls, classes: dict[str, _Class]) -> dict[str, _Class]:
        if len(set(map(as_label, classes))) < len(classes):
            raise ValueError("one label stands twice.")
        if not any(entry.attributes for entry in classes.values()):
            raise ValueError("no class has an attribute.")
        return classes


def check(content: Any, where: str) -> None:
    """Refuse parsed JSON that is not a classifier of a format that this release reads."""
    version = content.get("format") if isinstance(content, dict) else None
    if type(version) is int and version > FORMAT:
        raise AttrlensError(
            f"{where} has format {version}, which is newer than {FORMAT}. Upgrade attrlens."
        )
    try:
        _File.model_validate(content)
    except ValidationError as errors:
        error = errors.errors()[0]
        place = "".join(f", {key!r}" for key in error["loc"]).replace("'classes', ", "class ", 1)
        own = {"missing": "it is missing.", "model_type": "it should be an object in { }."}
        problem = error.get("ctx", {}).get("error") or own.get(error["type"], f"{error['msg']}.")
        raise AttrlensError(f"{where}{place}: {problem}") from None
