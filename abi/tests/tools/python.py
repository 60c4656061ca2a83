"""What most mpi4py programs do: objects, buffers, collectives, errors, attributes and windows."""

import os
import tempfile
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD.Dup()
rank, size = world.rank, world.size
after, before = (rank + 1) % size, (rank - 1) % size
assert MPI.Get_library_version().startswith("Headway")

request = world.isend({"from": rank, "text": "x" * 100_000}, after)
assert world.recv(source=MPI.ANY_SOURCE)["from"] == before
request.wait()
assert world.allgather(str(rank)) == [str(other) for other in range(size)]
assert world.allreduce([rank]) == list(range(size))

values = array("d", [rank + 1.0] * 1000)
world.Iallreduce(MPI.IN_PLACE, values).Wait()
assert set(values) == {size * (size + 1) / 2}

column = MPI.INT.Create_vector(3, 1, 2).Commit()
received = array("i", [0] * 3)
world.Sendrecv([array("i", range(rank, rank + 6)), 1, column], after, recvbuf=received)
assert list(received) == [before, before + 2, before + 4]
column.Free()

pieces = array("i", [0] * 6)
ends = [world.Psend_init(array("i", range(rank, rank + 6)), 3, after), world.Precv_init(pieces, 2, before, 0)]
MPI.Prequest.Startall(ends)
ends[0].Pready_list([2, 0, 1])
MPI.Request.Waitall(ends)
assert list(pieces) == list(range(before, before + 6))

try:
    world.send(None, size)
except MPI.Exception as error:
    assert error.Get_error_class() == MPI.ERR_RANK
else:
    raise AssertionError("a send to no rank succeeded")

key = MPI.Comm.Create_keyval(copy_fn=True)
world.Set_attr(key, ("kept", rank))
assert world.Dup().Get_attr(key) == ("kept", rank)
assert world.Split(rank % 2).size == (size + 1 - rank % 2) // 2

window = MPI.Win.Allocate(8, 8, comm=world)
window.Fence()
window.Accumulate(array("q", [rank + 1]), 0, op=MPI.SUM)
window.Fence()
assert memoryview(window.tomemory()).cast("q")[0] == (size * (size + 1) // 2 if rank == 0 else 0)
window.Free()

path = world.bcast(os.path.join(tempfile.gettempdir(), f"headway-file-{os.getpid()}"))
file = MPI.File.Open(world, path, MPI.MODE_CREATE | MPI.MODE_RDWR | MPI.MODE_DELETE_ON_CLOSE)
file.Write_ordered(array("i", [rank]))
ranks = array("i", [-1] * size)
file.Iread_at_all(0, ranks).Wait()
assert list(ranks) == list(range(size))
file.Close()
