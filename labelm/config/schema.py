"""JSON Schemas of a config and of a bench file, with which an editor completes keys and flags mistakes."""

from typing import Any

from labelm.config.bench import BenchConfig
from labelm.config.drivers import INTERFACES, built_in, options_model
from labelm.config.experiment import Config
from labelm.config.instruments import ABSENT, SIMULATED
from labelm.config.loading import CAMPAIGN

Schema = dict[str, Any]


def bench_schema() -> Schema:
    """Returns the schema of a bench file."""
    return _with_drivers(BenchConfig.model_json_schema())


def config_schema() -> Schema:
    """Returns the schema of a config, which may be a campaign and may name its bench by a file."""
    schema = Config.model_json_schema()
    bench = schema["properties"]["bench"]
    schema["properties"]["bench"] = {
        "description": bench["description"],
        "anyOf": [{"type": "string"}, {"$ref": bench["$ref"]}],
    }
    over = {"type": "object", "description": "Keys to sweep, each with a list of values or FROM:TO:POINTS."}
    part = {"type": "object", "properties": schema["properties"] | {"over": over}}
    schema["properties"][CAMPAIGN] = {
        "description": "Parts, each laid over the rest of this file and run at every point of its `over`.",
        "type": "array",
        "items": part,
    }
    return _with_drivers(schema)


def _with_drivers(schema: Schema) -> Schema:
    """Each instrument's block also takes the options of whichever driver it names."""
    roles = schema["$defs"].get("BenchConfig", schema)["properties"]
    for role in INTERFACES:
        reference = roles[role].get("anyOf", [roles[role]])[0]["$ref"]
        block = dict(schema["$defs"][reference.rpartition("/")[2]])
        roles[role] = block
        names = {
            "anyOf": [{"enum": [*built_in(role), SIMULATED, ABSENT]}, {"type": "string", "pattern": "[:.]"}]
        }
        block["properties"] = block["properties"] | {"driver": names}
        block["allOf"] = []
        for name, driver in built_in(role).items():
            options = options_model(driver).model_json_schema()
            options["properties"] |= dict.fromkeys(block["properties"], True)
            block["allOf"].append(
                {"if": {"properties": {"driver": {"const": name}}, "required": ["driver"]}, "then": options}
            )
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
