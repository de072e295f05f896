"""What each exported table holds, and what each of its columns means, with its unit."""

import re
from collections.abc import Iterable

from labelm.reports.tables import same_rows_column
from labelm.wording import BASELINE_NAMES

TABLES = {
    "rows": "the data, with the first repartition's predictions",
    "hidden": "the hidden layer",
    "scores": "each repartition's scores",
    "output_scores": "each output's score",
    "weights": "the output weights",
    "weight_filters": "the optical weights as filters",
    "capacity": "the capacity for each target",
    "components": "the hidden layer's principal components",
    "steps": "every setting and its raw reading",
    "filters": "the filters that the steps cite",
    "drift": "the state of the bench at each reference",
    "events": "faults and warnings",
    "calls": "what a procedure set on further instruments, and asked of them",
    "fit": "a calibration's fit",
    "settling": "a calibration's trials of the wait",
    "spectra": "the nodes that a procedure read",
    "readings": "the other readings of a procedure",
    "arrays": "the arrays that a procedure stored",
}

_SHARE = "share of the reading with open filters, less the dark level"
_LINE = r"(mask\d+_)?line[+-]\d+"
# A key is a pattern for table.column. The first that matches counts.
_MEANINGS = {
    r".*\.simulated": "True if no real light was measured",
    r".*\.(partial|damaged)": "True, since the session did not finish, or a part of its file was lost",
    r".*\.recorded_elsewhere": "True if other software recorded the nodes, and labelm only scored them",
    r"hidden\.node:.*": "that node as it was recorded, in the unit of the authors' data",
    r"weights\.node:.*": "the weight of that node, in outputs for each unit of the node",
    r"rows\.row": "the row's number, from 0",
    r"rows\.row_number": "the row's number in the table of new rows",
    r"rows\.split": "training, test or unused, in the first repartition",
    r"rows\.outside_range": "True if a feature lay beyond the training rows' range",
    r"hidden\.source": "measured; computed, and then left empty; or not measured",
    rf"weights\.{_LINE}": "the weight of that line's node, in outputs for each unit of the node",
    rf"filters\.{_LINE}": "the quantity on that line, counted from the laser",
    rf".*\.{_LINE}": f"the power in that line, counted from the laser, as a {_SHARE}",
    r"filters\.filter": "the number by which steps.csv cites it",
    r"filters\.quantity": "attenuation_db in dB, phase_rad in rad, or port, where 0 blocks the line",
    r".*\.shift_ghz": "how far all the lines' slots are moved, in GHz",
    r".*\.window_ghz": "the width to which each slot is narrowed, in GHz",
    r".*\.mode": "the readout: digital, optical, or a name of the procedure's",
    r".*\.repartition": "the number of the split into training rows and test rows, from 0",
    r".*\.metric": "accuracy (0 to 1), symbol_error_rate, or nrmse: r.m.s. error over the target's spread",
    r".*\.score": "the machine's score on the test rows, in that metric",
    **{
        rf".*\.{same_rows_column(name)}": f"that of the baseline on the same rows: {its}"
        for name, its in BASELINE_NAMES.items()
    },
    r"output_scores\.std": "the score's standard deviation over the repartitions",
    r"output_scores\.(low|high)": "the bounds of its 95 % confidence interval",
    r".*\.output": "the class or the target that this output stands for",
    r".*\.intercept": "the constant that is added to the weighted nodes",
    r".*\.mask": "the mask's number, from 0",
    r".*\.line": "the comb line, counted from the laser",
    r".*\.port": "the readout filter's port",
    r".*\.attenuation_db": "the attenuation, in dB",
    r"capacity\.target": "a product of Legendre polynomials of the inputs",
    r"capacity\.degree": "the sum of their degrees",
    r"capacity\.capacity": "the share of its variance that is recovered; 0 where chance explains it",
    r"components\.component": "the principal component's number, from 1",
    r"components\.variance": "its variance on the test rows, in squared shares of the full comb",
    r"components\.noise_variance": "its variance between readings of one row, in the same unit",
    r"components\.above_noise": "True if it counts as above the noise",
    r".*\.step": "the step's number in steps.csv, from 0",
    r"steps\.phase": "what the step is for",
    r"(steps|spectra|readings)\.row": "the row in rows.csv, or else the measurement's number in its phase",
    r"hidden\.row": "the row in rows.csv",
    r".*\.part": "which of that row's steps it is",
    r"steps\.status": "good, failed, doubted or damaged. Of good steps for one purpose, the last counts",
    r".*\.rf_on": "True if the RF was on",
    r"steps\.(input|readout)_filter": "that filter's number in filters.csv",
    r"steps\.reference": "the row of the reference that normalises it, or -1",
    r".*\.wait_s": "the wait between the setting and the reading, in s; for two settles, their sum",
    r".*\.time_s": "bench time since the start, in s",
    r".*\.unix_time_s": "the PC's clock, in s since 1970",
    r".*\.rf_dbm": "the generator's level, in dBm",
    r".*\.trim_db": "what was added to the RF level against drift, in dB",
    r".*\.follow_ghz": "how far the filters were moved to follow the laser, in GHz",
    r".*\.turn_rad": "the phase for each line that was added against drift, in rad",
    r".*\.reading_port\d": (
        "that port's raw reading, in {reading_unit}. A single photodiode reads both ports' lines in turn. If "
        "the step has a sweep, it is the power in W of the lines that the readout filter would send there"
    ),
    r"steps\.readings": "how many readings, or sweeps, were averaged in this step",
    r"steps\.settles": (
        "how many settings were loaded and waited for: 1, or 2 where a single photodiode read both ports. Of "
        "the steps that share a sweep, the first has 1 and the others 0. The sum is the run's settles"
    ),
    r"steps\.sweep": "its first trace in the session file's table log/sweeps, or -1 if photodiodes read it",
    r"steps\.spread_port\d": "the averaged readings' standard deviation, in their unit; empty for only one",
    r"calls\.number": "its place among the procedure's calls, from 0",
    r"calls\.(action|instrument|name)": "set or ask; the further instrument; and its member",
    r"calls\.value": "what was set or answered, in that instrument's own unit",
    r".*\.open_port\d": (
        "its reading with open filters, less the dark level, in {reading_unit}; in W from an analyser"
    ),
    r".*\.share_port\d": f"that photodiode's {_SHARE}",
    r"drift\.comb_drift_db": "all the drift, as the change of RF level that moves the nodes as far, in dB",
    r"drift\.pm[12]_db": "the change of that modulator's drive since the start, in dB",
    r"drift\.theta_rad": "the change of the RF phase between the modulators, in rad",
    r"drift\.laser_ghz": "the change of the laser's frequency, in GHz",
    r"events\.(kind|text)": "what happened",
    r"fit\.(comb|hidden)_(measured|fitted)": f"the power after the first or second modulator, a {_SHARE}",
    r"settling\.filter": "the filter that was changed",
    r"settling\.error": "the reading's relative distance from the settled one",
    r".*\.name": "the name that the procedure gave it",
    r"arrays\.(row|column)": "the place in the array; further axes are flattened into the column",
    r"arrays\.(value|imaginary)": "the real and the imaginary part, in the procedure's own unit",
    r"rows\..+_prediction(_.+)?": "that readout's prediction, for test rows",
    r"rows\..+_output(_.+)?": "that readout's output, before it is decided on",
    r"rows\..*": "a feature or the target, unscaled, in the unit of the authors' data",
}
UNEXPLAINED = "as the session file stores it"


def explained(table: str, columns: Iterable[str], reading_unit: str) -> dict[str, list[str]]:
    """Returns each meaning, with the columns that have it."""
    found: dict[str, list[str]] = {}
    for column in columns:
        patterns = (pattern for pattern in _MEANINGS if re.fullmatch(pattern, f"{table}.{column}", re.DOTALL))
        meaning = _MEANINGS.get(next(patterns, ""), UNEXPLAINED)
        found.setdefault(meaning.format(reading_unit=reading_unit), []).append(column)
    return found
