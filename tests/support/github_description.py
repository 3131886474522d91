"""GitHub's own descriptions of its APIs: OpenAPI for REST, and the schema of GraphQL."""

import json
import re
from functools import cache

import graphql
import jsonschema
from helpers import ROOT, lacking

PACKAGES = ROOT / ".venv/npm/node_modules/@octokit"
EDITIONS = ("api.github.com", "ghes-3.19")


def _installed(path):
    if not (PACKAGES / path).exists():
        lacking("GitHub's descriptions of its APIs are installed by `tests/run --all`")
    return (PACKAGES / path).read_text()


@cache
def graphql_schema():
    return graphql.build_schema(_installed("graphql-schema/schema.graphql"), assume_valid=True)


def _with_nulls(node):
    """OpenAPI 3.0 has `nullable` where JSON Schema has the type `null`."""
    return {"anyOf": [{"type": "null"}, node]} if node.pop("nullable", None) is True else node


@cache
def description(edition):
    return json.loads(_installed(f"openapi/generated/{edition}.json"), object_hook=_with_nulls)


def resolved(spec, node):
    while "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        node = spec["components"][kind][name]
    return node


def validate(spec, schema, value):
    jsonschema.Draft4Validator({"allOf": [schema], "components": spec["components"]}).validate(
        value
    )


def operation(spec, method, path):
    for template, item in spec["paths"].items():
        pattern = re.sub(r"\{\w*number\}|\{\w+_id\}", r"\\d+", template)
        if re.fullmatch(re.sub(r"\{[\w-]+\}", "[^/]+", pattern), path) and method.lower() in item:
            return item[method.lower()]
    raise AssertionError(f"GitHub has no {method} {path}")


def check_request(spec, method, path, query, body):
    found = operation(spec, method, path)
    parameters = [resolved(spec, parameter) for parameter in found.get("parameters", ())]
    schemas = {p["name"]: p["schema"] for p in parameters if p["in"] == "query"}
    for name, value in query.items():
        is_text = schemas[name].get("type") not in ("integer", "boolean")
        validate(spec, schemas[name], value if is_text else json.loads(value))
    assert (body is not None) == ("requestBody" in found)
    if body is not None:
        schema = found["requestBody"]["content"]["application/json"]["schema"]
        schema = schema.get("anyOf", [schema])[-1]  # One that is optional can be null.
        validate(spec, schema | {"additionalProperties": False}, body)


def has_reply(spec, method, path, status):
    return str(status) in operation(spec, method, path)["responses"]


def reply_schema(spec, method, path, status):
    """Any request can meet a rate limit or a server's error, so operations do not list them."""
    general = {"$ref": "#/components/responses/forbidden"}
    responses = operation(spec, method, path)["responses"]
    response = responses[str(status)] if status < 300 else responses.get(str(status), general)
    return resolved(spec, response)["content"]["application/json"]["schema"]


def completed(spec, schema, value=...):
    """`value`, with something valid for each required field that it leaves out."""
    schema = resolved(spec, schema)
    if schema.get("title") == "Repository Rule":  # One of many, each with a type of its own.
        return value
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        is_nullable = choices[0] == {"type": "null"}
        return None if is_nullable and value in (..., None) else completed(spec, choices[-1], value)
    if schema.get("type") == "array":
        return [completed(spec, schema["items"], item) for item in ([] if value is ... else value)]
    if "properties" in schema:
        given = {} if value is ... else value
        known = [
            key for key in (*schema.get("required", ()), *given) if key in schema["properties"]
        ]
        return {k: completed(spec, schema["properties"][k], given.get(k, ...)) for k in known}
    if value is not ...:
        return value
    blank = {"string": "x", "integer": 1, "number": 1, "boolean": False, "object": {}}
    return schema["enum"][0] if "enum" in schema else blank[schema["type"]]
