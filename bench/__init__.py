"""Races Hearth against its peers. `./run bench --help` lists the races."""
