"""What every record in the store declares."""

from typing import ClassVar

from pydantic import BaseModel


class Stored(BaseModel):
    stored_as: ClassVar[str]  # the kind that it is filed under: part of the store's format, unlike the class's name
