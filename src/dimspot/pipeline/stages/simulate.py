"""Write the footage of every entry under `simulate:`."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from dimspot.io import layout
from dimspot.io.files import atomic
from dimspot.io.machine import cores
from dimspot.io.progress import track
from dimspot.pipeline.params import Params
from dimspot.simulate.footage import write_clip
from dimspot.simulate.stars import read_catalogue


def run(params: Params) -> None:
    files = {settings.catalogue for settings in params.simulate.values()}
    catalogues = {file: read_catalogue(layout.CATALOGUES / file) if file else None for file in files}
    with atomic(layout.SIMULATED) as draft, ThreadPoolExecutor(cores()) as pool:
        draft.mkdir()
        if not params.simulate:  # DVC warns of an empty folder, though real footage needs no simulation.
            (draft / ".keep").touch()
        for name, settings in params.simulate.items():
            catalogue = catalogues[settings.catalogue]
            write = partial(
                write_clip, draft / name, settings=settings, seed=params.seed, catalogue=catalogue
            )
            for _ in track(pool.map(write, range(settings.clips)), f"simulate {name}", settings.clips):
                pass
