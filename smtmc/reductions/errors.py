"""The error that ends the verification of a reduction."""

from smtmc.model.errors import SmtmcError


class UnverifiedReductionError(SmtmcError):
    """The located term may distinguish two states that the reduction identifies."""

    def __str__(self) -> str:
        return f"{self.message} at {self.location}" if self.location else self.message
