"""adelie. Its Python may be as old as 3.10."""

from adelie_solvers import solver
from by_hand import run
from exchange import Exchange

files = Exchange()
run(files, solver(files), "F")
