"""Reads the arguments that a model wrote, and checks them against the tool's schema."""

import json
import re
from collections.abc import Mapping
from typing import Any

import msgspec
from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable


class InvalidArguments(ValueError):
    """The message is for the model, and may quote the arguments."""


def as_json(arguments: str | Mapping[str, Any] | None) -> str:
    if isinstance(arguments, str):
        # Models send an empty string to a function without parameters.
        return arguments if arguments.strip() else "{}"
    return json.dumps(dict(arguments or {}))


class ArgumentReader:
    """Where the schema can't be applied here (a remote `$ref`, a pattern that `re` lacks), the server decides."""

    def __init__(self, schema: dict[str, Any]) -> None:
        dialect = validator_for(schema, default=Draft202012Validator)
        try:
            dialect.check_schema(schema)
        except SchemaError:
            schema = {}
        # With the default registry, jsonschema would download whatever a server's `$ref` names.
        self._validator = dialect(schema, registry=Registry())

    def read(self, text: str) -> dict[str, Any]:
        try:
            arguments = msgspec.json.decode(text, type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InvalidArguments(f"The arguments must be a JSON object: {error}") from None
        try:
            problem = best_match(self._validator.iter_errors(arguments))
        except (Unresolvable, re.error, RecursionError):
            return arguments
        if problem:
            raise InvalidArguments(f"{problem.json_path}: {problem.message}")
        return arguments
