"""`init`: the example configs, and the schemas that let an editor complete them."""

import json
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from labelm.cli.terminal import say
from labelm.config.schema import bench_schema, config_schema
from labelm.folders import refuse_unwritable


def command(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write them.")] = Path(),
) -> None:
    """Write the example configs.

    A config that is already there is left as it is.
    """
    refuse_unwritable("init", folder)
    for name, schema in (("labelm", config_schema()), ("labelm-bench", bench_schema())):
        (folder / f"{name}.schema.json").write_text(json.dumps(schema, indent=1), encoding="utf-8")
    for example in sorted(files("labelm_examples").iterdir(), key=lambda example: example.name):
        if not example.name.endswith((".yaml", ".py")):
            continue
        schema_name = "labelm-bench" if example.name == "bench.yaml" else "labelm"
        try:
            with (folder / example.name).open("x", encoding="utf-8") as file:
                if example.name.endswith(".yaml"):
                    file.write(f"# yaml-language-server: $schema={schema_name}.schema.json\n")
                file.write(example.read_text(encoding="utf-8"))
            say(f"wrote {folder / example.name}")
        except FileExistsError:
            say(f"kept  {folder / example.name}, which was already there")
    say(f"\nNext: labelm run {folder / 'iris.yaml'}")
    say("Help: labelm manual first-experiment")
