"""Older formats become today's as they are read. Other code sees only today's."""

import json
import re
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from labelm.arrays import Complexes, Floats
from labelm.config import parse_yaml, to_yaml
from labelm.config.code import module_of
from labelm.learning.intervals import share_interval
from labelm.machine.mask_encodings import TrainedMaskEncoder
from labelm.optics import CAUSES, LINES, OPEN, RF_OFF, Filter, Filters, Masks
from labelm.optics.lines import SPAN
from labelm.optics.masks import amplitude_at, mapped
from labelm.session import layout
from labelm.session.entries import Status
from labelm.session.log_tables import Table, checksums, converted, no_activity, resealed, table_types
from labelm.session.records import Contents, flatten, keys_under, rebuild
from labelm.wording import counted

_OLDER_MASKS = (
    "In trained masks from labelm 0.2 and 0.3, the computer's map is not linear. It computes a hidden layer "
    "of its own, a sigmoid for each line, and writes that as the line's attenuation. "
    "So their score does not show what the light adds: it may be as good with no mixing at all."
)
_LINEAR_MAP = "the computer applies a linear map before the optics"
_OPTICAL_WEIGHTS = r"(decisions/optical_weights[^/]*|decisions/retraining/[^/]+/weights|results/for_light)"
_LATER_FIELDS: dict[str, dict[str, object]] = {
    r"(sittings/\d+)/bench": {"first_step": 0},
    r"(decisions/probes)/error": {"is_final": True},
    rf"{_OPTICAL_WEIGHTS}/trained_with": {"drift": np.zeros(len(CAUSES)), "ridge": np.empty(0)},
}
"""For a dataset that a record always had, the fields that were added beside it, with their earlier values."""


@dataclass(frozen=True, eq=False)
class SigmoidMasks(Masks):
    """Masks of formats 2 and 3, which gave each row amplitudes of its own. No mask of today's can do that."""

    opening: Floats = field(kw_only=True)
    """A second map like `phase_rad`, whose sigmoid is each line's amplitude."""

    def fields(self, inputs: Floats) -> Complexes:
        """Returns the fields of `Masks`, with these amplitudes."""
        fields = super().fields(inputs)
        fields[..., self.lines + SPAN] *= amplitude_at(mapped(inputs, self.opening))
        return fields


@dataclass(frozen=True, eq=False)
class SigmoidMaskEncoder(TrainedMaskEncoder):
    """An encoder with such masks, which owns up to the hidden layer that they make on the computer."""

    masks: SigmoidMasks

    @property
    def linear_maps(self) -> dict[str, Floats]:
        """The maps to the phase and to the sigmoids."""
        return super().linear_maps | {"input of the digital sigmoid": self.masks.opening[:-1]}

    @property
    def digital_sizes(self) -> dict[str, int]:
        """Those of today's masks, with the numbers of the second map."""
        sizes = super().digital_sizes
        return sizes | {"digital_parameters": sizes["digital_parameters"] + self.masks.opening.size}

    @property
    def digital_work(self) -> str:
        """The sentences that say all that the computer does before the optics."""
        size = counted(self.digital_sizes["digital_parameters"], "digital parameter")
        masks = counted(self.mask_count, "mask")
        return f"With {masks}, the computer uses {size} before the optics. {_OLDER_MASKS}"


def kind_in(contents: Contents, slot: layout.Slot[Any]) -> Any:
    """Returns the type of the value in this slot. It is the slot's own, but for the masks above."""
    if slot.kind is TrainedMaskEncoder and f"{slot.path}/masks/opening" in contents:
        return SigmoidMaskEncoder
    return SigmoidMasks if slot.kind is Masks and f"{slot.path}/opening" in contents else slot.kind


def upgrade(contents: Contents) -> None:
    """Brings the contents to today's format. No reading or result is dropped."""
    version = contents[layout.VERSION.path]
    if version < 2:
        _upgrade_format_1(contents)
    if version < 3:
        _upgrade_format_2(contents)
    if version < 4:
        _upgrade_format_3(contents)
        _give_the_code_its_paths(contents)
        _add_later_fields(contents)
    if layout.STATE.path in contents:  # neither was stored before format 4
        contents.setdefault(layout.STOPPED_BY.path, np.array([""], "S16"))
        contents.setdefault(layout.ACTIVITY.path, no_activity())
    contents[layout.VERSION.path] = layout.FORMAT_VERSION


def _upgrade_format_3(contents: Contents) -> None:
    """Trained masks had a sigmoid for each line, yet the stored notes called their map linear."""
    if contents[layout.KIND.path] == "scan":
        if _scans_trained_masks(contents):
            contents["notes"] = _corrected(contents["notes"], _OLDER_MASKS)
    elif layout.SUMMARY.path in contents:
        summary = json.loads(contents[layout.SUMMARY.path])
        notes = [re.sub(r" The light makes \d+ hidden units\.$", "", note) for note in summary["notes"]]
        if "decisions/masking/0/masks/opening" in contents:
            encoder = rebuild(SigmoidMaskEncoder, contents, "decisions/masking/0")
            notes = list(_corrected(notes, encoder.digital_work))
        summary["notes"] = notes
        for result in summary.get("results", {}).values():
            _add_the_baselines_intervals(result)
        summary.pop("session", None)  # before format 3 it had the file's path, and named no release
        summary.setdefault("analysed_by", contents["software/labelm"])
        contents[layout.SUMMARY.path] = json.dumps(summary)


def _add_the_baselines_intervals(result: dict[str, Any]) -> None:
    """That of a share follows from the count of its rows. That of an NRMSE is lost."""
    if result["metric"] != "nrmse" and "same_rows" in result:
        rows = result.get("independent_rows") or result["test_rows"]
        intervals = {name: share_interval(mean, rows).tolist() for name, mean in result["same_rows"].items()}
        result.setdefault("same_rows_intervals", intervals)


def _add_later_fields(contents: Contents) -> None:
    """A resume gave a file a later format, but left its records as they were. So any format may lack one."""
    for pattern, fields in _LATER_FIELDS.items():
        for found in filter(None, [re.fullmatch(pattern, key) for key in contents]):
            for name, value in fields.items():
                contents.setdefault(f"{found[1]}/{name}", value)


def _give_the_code_its_paths(contents: Contents) -> None:
    """A file had only its name in the config. Before format 3, a procedure's function alone was kept."""
    for key in [key for key in contents if re.fullmatch(r"sittings/\d+/code/[^/]+/name", key)]:
        module = module_of(contents[key])
        file = PureWindowsPath(contents[key].rpartition(":")[0]).name
        contents[key.removesuffix("name") + "path"] = f"{module.replace('.', '/')}.py" if module else file
    first = f"{layout.CODE.of(0).path}/procedure"
    has_sat = bool(keys_under(contents, layout.SITTING.of(0).path))
    if layout.PROCEDURE_SOURCE.path in contents and has_sat and not keys_under(contents, first):
        name = str(parse_yaml(contents["config"], "/config").get("procedure"))
        contents |= flatten(first, layout.SourceFile(name, contents[layout.PROCEDURE_SOURCE.path]))


def _scans_trained_masks(contents: Contents) -> bool:
    axes = {key: contents[f"axes/{number}"] for number, key in enumerate(contents["axes/keys"])}
    if "encoding.method" in axes:
        return "trained" in map(json.loads, axes["encoding.method"])
    return bool(parse_yaml(contents["config"], "/config")["encoding"].get("method") == "trained")


def _corrected(notes: list[str], truth: str) -> tuple[str, ...]:
    return tuple(truth if _LINEAR_MAP in note else note for note in notes)


def _upgrade_format_2(contents: Contents) -> None:
    if "log/steps" in contents:
        contents["log/steps"] = _with_one_reading_each(contents["log/steps"])
    _give_the_encoder_its_group(contents)


def _with_one_reading_each(old: Table) -> Table:
    """Each step was one settle, and one reading of the photodiodes."""
    steps = converted(old, table_types(old["reading"].shape[1], old["phase"].itemsize)[0], len(old))
    steps["readings"] = old["status"] != Status.FAILED
    steps["settles"] = 1
    steps["sweep"] = -1
    steps["checksum"] = resealed(steps, old)
    return steps


def _give_the_encoder_its_group(contents: Contents) -> None:
    """The paper's encoder lay in the design and the config. It now has a group of its own, as masks do."""
    if "decisions/design/lines" not in contents:
        return
    encoding = parse_yaml(contents["config"], "/config")["encoding"]
    if encoding.get("method", "paper") == "paper":
        contents["decisions/encoder/0/scale"] = encoding["scale"]
        for key in keys_under(contents, "decisions/design/scaling", "decisions/design/lines"):
            contents[key.replace("decisions/design", "decisions/encoder/0")] = contents[key]


def _upgrade_format_1(contents: Contents) -> None:
    """What format 2 has in addition gets the value under which the session was made."""
    if contents[layout.KIND.path] == "scan":
        return
    config = parse_yaml(contents["config"], "/config")
    bench = config["bench"]
    sittings = sum(key.startswith("sittings/") and key.endswith("/bench") for key in contents)
    if sittings:
        # The results were computed with the last sitting's model, where format 2 keeps to the first.
        bench["model"] = parse_yaml(contents[f"sittings/{sittings - 1}/bench"], "/sittings")["model"]
        contents["config"] = to_yaml(config)
    _upgrade_log(contents, bench["rf"]["power_dbm"])
    _upgrade_sentinel(contents, bench["readout_filter"]["ports"])
    if "hidden/line" in contents:
        contents["hidden/mask"] = np.zeros_like(contents["hidden/line"])


def _upgrade_log(contents: Contents, power_dbm: float) -> None:
    olds = [contents[slot.path] for slot in layout.LOG_TABLES]
    types = table_types(olds[0]["reading"].shape[1])
    steps, filters, _ = tables = [converted(old, new, len(old)) for old, new in zip(olds, types, strict=True)]
    steps["rf_db"] = np.where(steps["rf_on"], 0.0, RF_OFF)
    steps["rf_dbm"] = steps["rf_db"] + power_dbm
    steps["trim_db"] = steps["follow_ghz"] = steps["turn_rad"] = filters["phase_rad"] = 0.0
    for slot, table in zip(layout.LOG_TABLES, tables, strict=True):
        table["checksum"] = checksums(table)
        contents[slot.path] = table
    contents["log/planned_steps"] = np.array([contents["log/planned_steps"]], "<i8")


def _upgrade_sentinel(contents: Contents, ports: list[int]) -> None:
    """It had two steps, kept as the lines that gain light with the RF level. No reading was corrected."""
    in_comb, in_hidden = (contents[f"decisions/sentinel/gaining_in_{where}"] for where in ("comb", "hidden"))
    readouts = [Filter.passing(np.where(is_first, *ports[:2])) for is_first in (LINES < 0, in_hidden)]
    sentinel = layout.Sentinel(Filters.of([Filter.passing(in_comb), OPEN]), Filters.of(readouts))
    contents |= flatten(layout.SENTINEL.path, sentinel)

    shares = contents.get("decisions/trained_comb")
    steps = contents["log/steps"][: contents["log/count"][0]]
    good = steps[steps["status"] == Status.GOOD]
    used = good["reference"][good["reference"] >= 0]
    if shares is None and used.size:
        reference = good[(good["phase"] == b"reference") & (good["row"] == used[0])]
        dark = good["reading"][(good["phase"] == b"dark") & (good["time_s"] < reference["time_s"][0])][-1]
        light = (reference["reading"] - dark)[:, :2]
        shares = light[-2:] / np.diagonal(light)
    if shares is not None:
        contents |= flatten(layout.BASELINE.path, layout.Baseline(shares.reshape(2, 2), corrects=False))
