"""Translates values between Pulumi's spelling and Terraform's, and does Terraform core's share of a plan."""

import json
import re
import typing

from pulumi import _types as sdk_types

from tests.support.pulumi_offline import plugin, terraform

COLLECTIONS = ("list", "set")


def terraform_name(pulumi_name, fields):
    """Pulumi writes names in camel case, and makes those of lists plural."""
    by_letters = {name.replace("_", ""): name for name in fields}
    lower = pulumi_name.lower()
    spellings = (lower, lower.removesuffix("s"), re.sub("ies$", "y", lower), lower.removesuffix("es"))
    return next((by_letters[spelling] for spelling in spellings if spelling in by_letters), None)


def to_terraform(value, declared, path=""):
    if value is None:
        return None
    if value == plugin.UNKNOWN:
        return terraform.UNKNOWN
    if declared.kind == "object":
        return _object_to_terraform(value, declared.fields, path)
    if declared.kind == "map":
        return {key: to_terraform(item, declared.element, path) for key, item in value.items()}
    if declared.kind in COLLECTIONS:  # Pulumi unwraps a list that holds at most one item.
        return [to_terraform(item, declared.element, path) for item in (value if isinstance(value, list) else [value])]
    if declared.kind == "string":
        return value if isinstance(value, str) else json.dumps(value)
    return json.loads(value) if isinstance(value, str) else value


def _object_to_terraform(value, fields, path):
    translated = {name: [] if field.block else None for name, field in fields.items()}
    for key, item in value.items():
        if key.startswith("__") or item is None:
            continue
        name = terraform_name(key, fields)
        if not name:
            raise terraform.TerraformError(f"this version of the Terraform provider has no field for {path}.{key}")
        translated[name] = to_terraform(item, fields[name].type, f"{path}.{key}")
    return translated


def to_pulumi(value, declared, sdk_type):
    """`sdk_type` is pulumi_aws's own type for the value, or its fields' types. It settles plurals and lists of one."""
    if value == terraform.UNKNOWN:
        return plugin.UNKNOWN
    if value is None:
        return None
    parameters = typing.get_args(sdk_type)
    if declared.kind == "object":
        return _object_to_pulumi(value, declared.fields, sdk_type)
    if declared.kind == "map":
        item_type = parameters[-1] if parameters else None
        return {key: to_pulumi(item, declared.element, item_type) for key, item in value.items()}
    if declared.kind in COLLECTIONS and parameters:
        return [to_pulumi(item, declared.element, parameters[0]) for item in value]
    if declared.kind in COLLECTIONS:
        return to_pulumi(value[0], declared.element, sdk_type) if value else None
    return value


def _object_to_pulumi(value, fields, sdk_type):
    sdk_fields = sdk_type if isinstance(sdk_type, dict) else sdk_types.output_type_types(sdk_type)
    translated = {
        key: to_pulumi(value[name], fields[name].type, field_type)
        for key, field_type in sdk_fields.items()
        if (name := terraform_name(key, fields))
    }
    return {key: item for key, item in translated.items() if item is not None}


def proposed(prior, config, declared):
    """The config, with each computed attribute that it leaves unset keeping its prior value."""
    if prior is None or config is None or config == terraform.UNKNOWN:
        return config
    if declared.kind == "object":
        return {
            name: prior[name]
            if config[name] is None and field.computed
            else proposed(prior[name], config[name], field.type)
            for name, field in declared.fields.items()
        }
    if declared.kind == "list":
        priors = prior + [None] * len(config)
        return [proposed(old, item, declared.element) for old, item in zip(priors, config, strict=False)]
    if declared.kind == "set":
        return [next((old for old in prior if proposed(old, item, declared.element) == old), item) for item in config]
    return config


def canonical(value, declared):
    """A form in which equal values compare equal: sets are sorted, and whatever is empty is None."""
    if value in (None, "", [], {}):
        return None
    if value == terraform.UNKNOWN:
        return value
    if declared.kind == "object":
        return {name: canonical(value[name], field.type) for name, field in declared.fields.items()}
    if declared.kind in COLLECTIONS:
        items = [canonical(item, declared.element) for item in value]
        return sorted(items, key=repr) if declared.kind == "set" else items
    return value
