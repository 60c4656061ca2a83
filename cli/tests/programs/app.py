"""Prints the ranks' sum and the library's name. With an argument, it spawns two ranks that do the same."""

import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
total = world.allreduce(world.rank + 1)
if world.rank == 0:
    print(f"{total} on {MPI.Get_library_version().split()[0]}")
if sys.argv[1:]:
    world.Spawn(sys.executable, [__file__], maxprocs=2).Disconnect()
elif MPI.Comm.Get_parent() != MPI.COMM_NULL:
    MPI.Comm.Get_parent().Disconnect()
