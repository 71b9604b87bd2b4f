"""`python -m maskwright`, which is also how `torchrun -m maskwright` starts the command."""

from maskwright.cli import main

main()
