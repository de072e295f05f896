"""Find the comb in a real AQ6370 trace, and compare with SciPy's peak search. The trace is measured data."""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy.signal import find_peaks, peak_widths

from labelm.optics import NODES, Grid
from labelm.optics.traces import Trace, find_lines, follow_lines, line_powers, lines_within, span_thz
from labelm.tables import read_spectrum
from labelm_drivers.interfaces import LIGHT_NM_THZ

PROMINENCE_DB = 10
LOWEST_PEAK_DB = 35  # below the highest; the noise's own peaks lie lower


def cpu_ms(action, repeats: int = 200) -> float:
    start_s = time.process_time()
    for _ in range(repeats):
        action()
    return 1000 * (time.process_time() - start_s) / repeats


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="a CSV file saved by the analyser")
    parser.add_argument("--resolution-nm", type=float, default=0.02)
    options = parser.parse_args()
    frequency_thz, power = read_spectrum(options.trace)
    resolution_ghz = 1000 * options.resolution_nm * frequency_thz.mean() ** 2 / LIGHT_NM_THZ
    watts = 1e-3 * power
    level_dbm = 10 * np.log10(power)
    span = (frequency_thz[0], frequency_thz[-1])
    trace = Trace.of(frequency_thz, watts, span, resolution_ghz)

    def search() -> np.ndarray:
        return find_peaks(level_dbm, height=level_dbm.max() - LOWEST_PEAK_DB, prominence=PROMINENCE_DB)[0]

    peaks = search()
    _, _, left, right = peak_widths(watts, peaks)
    peaks_ghz = 1000 * np.interp((left + right) / 2, np.arange(len(watts)), frequency_thz)
    numbers = np.cumsum(np.rint(np.diff(peaks_ghz, prepend=peaks_ghz[0]) / np.median(np.diff(peaks_ghz))))
    lines = (numbers - numbers[len(peaks) // 2]).astype(int)
    spacing_ghz, centre_ghz = np.polyfit(lines, peaks_ghz, 1)
    scatter_ghz = np.std(peaks_ghz - centre_ghz - spacing_ghz * lines)
    print(f"SciPy: {len(peaks)} peaks, {spacing_ghz:.4f} GHz apart, {scatter_ghz:.2f} GHz r.m.s. off even")

    guesses = [
        Grid(centre_ghz + off * spacing_ghz, spacing_ghz * (1 + stretch))
        for off in (-0.4, -0.1, 0.1, 0.4)
        for stretch in (-0.015, -0.003, 0.003, 0.015)
    ]
    grids = [find_lines(trace, guess) for guess in guesses]
    misses_ghz = np.array([grid.frequency_ghz(lines) - peaks_ghz for grid in grids])
    rms_ghz = np.sqrt(np.mean(misses_ghz**2))
    spacings_ghz = [grid.spacing_ghz for grid in grids]
    print(f"labelm, from {len(grids)} guesses: {min(spacings_ghz):.4f} to {max(spacings_ghz):.4f} GHz apart")
    print(f"  from SciPy's peaks: {rms_ghz:.2f} GHz r.m.s., {abs(misses_ghz).max():.2f} at most")

    grid = grids[0]
    inside = np.isin(lines, lines_within(trace, grid))
    over_peak_db = 10 * np.log10(line_powers(trace, grid, lines[inside]) / watts[peaks[inside]])
    print(f"  power over the peak's height: {over_peak_db.mean():.2f} ± {over_peak_db.std():.2f} dB")
    print(f"  stored in {trace.levels.nbytes} bytes, for {len(watts)} samples")

    nodes_span = span_thz(grid, NODES)
    part = (frequency_thz >= nodes_span[0]) & (frequency_thz <= nodes_span[1])

    def one_step() -> None:
        packed = Trace.of(frequency_thz[part], watts[part], nodes_span, resolution_ghz)
        line_powers(packed, follow_lines(packed, grid), NODES)

    print(f"CPU: {cpu_ms(one_step):.2f} ms to pack, follow and integrate 31 lines")
    print(f"     {cpu_ms(search):.2f} ms for SciPy's search of the whole trace")


if __name__ == "__main__":
    main()
