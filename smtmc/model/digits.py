"""Decimal text for integers of any size, whatever `sys.set_int_max_str_digits` allows."""

lazy from decimal import Decimal


def format_integer(value: int) -> str:
    try:
        return str(value)
    except ValueError:
        return str(Decimal(value))
