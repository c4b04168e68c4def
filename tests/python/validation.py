"""Validates documents against schemas/ strictly: a field that a schema does not name is an error.
It also checks them against the schemas of the release, so that no field is lost or changes its type.

As a program, it checks the lines `JSON SCHEMA DOCUMENT` of its input and passes on the rest.
"""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

SUFFIX = ".schema.json"
REPOSITORY = Path(__file__).resolve().parents[2]
CLOSED = {"unevaluatedProperties": False}


def schemas_in(directory):
    paths = (REPOSITORY / directory).glob(f"*{SUFFIX}")
    return {path.name.removesuffix(SUFFIX): json.loads(path.read_text()) for path in paths}


PUBLISHED, RELEASED = schemas_in("schemas"), schemas_in("tests/data/stored/1/schemas")
OUTPUTS = set(PUBLISHED)


def closed_within(schema):
    """Closes the schemas within a definition. The definition stays open, as its users may add fields."""
    schema = dict(schema)
    for key in {"items", "additionalProperties"} & set(schema):
        schema[key] = closed(schema[key])
    for key, change in ("properties", closed), ("$defs", closed_within):
        if key in schema:
            schema[key] = {name: change(inner) for name, inner in schema[key].items()}
    return schema


def closed(schema):
    return schema if isinstance(schema, bool) else closed_within(schema) | CLOSED


def without_enums(value):
    """Later releases may add values to an enum."""
    if isinstance(value, dict):
        return {key: without_enums(inner) for key, inner in value.items() if key != "enum"}
    return [without_enums(inner) for inner in value] if isinstance(value, list) else value


def registry(schemas, change):
    resources = ((name + SUFFIX, Resource.from_contents(change(schema))) for name, schema in schemas.items())
    return Registry().with_resources(resources).crawl()


AS_PUBLISHED, STRICT = registry(PUBLISHED, dict), registry(PUBLISHED, closed_within)
AS_RELEASED = registry(RELEASED, without_enums)


def faults(name, document, strict=True):
    """With `strict`, for a document that eaves writes today, the release's schema must accept it too."""
    schema = {"$ref": name + SUFFIX}
    if not strict:
        return faults_against("schemas", schema, AS_PUBLISHED, document)
    found = faults_against("schemas", schema | CLOSED, STRICT, document)
    return found + (faults_against("the release's", schema, AS_RELEASED, document) if name in RELEASED else [])


def faults_against(source, schema, resources, document):
    validator = Draft202012Validator(schema, registry=resources)
    errors = [leaf for error in validator.iter_errors(document) for leaf in leaves(error)]
    # An error also leaves the enclosing objects unevaluated, so the deepest error is the most useful.
    errors.sort(key=lambda error: (-len(error.absolute_path), error.validator in CLOSED))
    return [f"{source} {schema['$ref']}: {error.json_path}: {error.message[:300]}" for error in errors[:3]]


def leaves(error):
    return [leaf for inner in error.context for leaf in leaves(inner)] or [error]


def main():
    found, documents = [], 0
    for line in sys.stdin:
        if line.startswith("JSON "):
            _, name, document = line.split(" ", 2)
            found += faults(name, json.loads(document))
            documents += 1
        else:
            print(line, end="")
    print(f"{documents} documents checked against their schemas")
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
