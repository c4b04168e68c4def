"""Checks documents against schemas/, and unlike those refuses a field that they do not name.

As a program, it checks the lines `JSON SCHEMA DOCUMENT` of its input and passes on the rest.
"""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

SUFFIX = ".schema.json"
PUBLISHED = {
    path.name.removesuffix(SUFFIX): json.loads(path.read_text())
    for path in (Path(__file__).resolve().parents[2] / "schemas").glob(f"*{SUFFIX}")
}
OUTPUTS = set(PUBLISHED) - {"common"}
CLOSED = {"unevaluatedProperties": False}


def closed_within(schema):
    """A definition stays open itself, since whatever refers to it may add fields."""
    schema = dict(schema)
    for key in {"items", "additionalProperties"} & set(schema):
        schema[key] = closed_within(schema[key]) | CLOSED
    for key, added in ("properties", CLOSED), ("$defs", {}):
        if key in schema:
            schema[key] = {name: closed_within(inner) | added for name, inner in schema[key].items()}
    return schema


def registry(change):
    resources = ((name + SUFFIX, Resource.from_contents(change(schema))) for name, schema in PUBLISHED.items())
    return Registry().with_resources(resources).crawl()


AS_PUBLISHED, STRICT = registry(dict), registry(closed_within)


def faults(name, document, strict=True):
    schema = {"$ref": name + SUFFIX} | (CLOSED if strict else {})
    validator = Draft202012Validator(schema, registry=STRICT if strict else AS_PUBLISHED)
    errors = [leaf for error in validator.iter_errors(document) for leaf in leaves(error)]
    # Each fault also leaves all that is around it unevaluated, so the deepest says the most.
    errors.sort(key=lambda error: (-len(error.absolute_path), error.validator in CLOSED))
    return [f"schemas/{name}{SUFFIX}: {error.json_path}: {error.message[:300]}" for error in errors[:3]]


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
