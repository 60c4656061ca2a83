! Passes a token round all ranks, each of which adds its rank.
!
!   mpifort examples/ring.f90 -o ring && mpiexec -n 4 ./ring
program ring
    use mpi_f08
    implicit none
    integer :: rank, ranks, previous, next, token = 0

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    previous = modulo(rank - 1, ranks)
    next = modulo(rank + 1, ranks)

    if (rank == 0) then
        call MPI_Sendrecv_replace(token, 1, MPI_INTEGER, next, 0, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
        print '(a, i0, a, i0)', 'the token passed ', ranks, ' ranks, which add up to ', token
    else
        call MPI_Recv(token, 1, MPI_INTEGER, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
        call MPI_Send(token + rank, 1, MPI_INTEGER, next, 0, MPI_COMM_WORLD)
    end if
    call MPI_Finalize()
end program
