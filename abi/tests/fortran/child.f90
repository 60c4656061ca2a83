! Tells its parents how many arguments it has.
use mpi
implicit none
integer :: parents, e
call MPI_Init(e)
call MPI_Comm_get_parent(parents, e)
call MPI_Bcast(command_argument_count(), 1, MPI_INTEGER, MPI_ROOT, parents, e)
call MPI_Comm_disconnect(parents, e)
call MPI_Finalize(e)
end
