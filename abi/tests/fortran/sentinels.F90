! A module for Python to load, which uses every sentinel. -DHEADER chooses mpif.h, and -DF08 mpi_f08.
#ifdef F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif
subroutine use_sentinels() bind(c)
    use, intrinsic :: iso_c_binding, only: c_ptr
#ifdef HEADER
    implicit none
    include 'mpif.h'
#elif defined F08
    use mpi_f08
    implicit none
#else
    use mpi
    implicit none
#endif
    integer :: e, rank, ranks, incoming, outgoing, bytes
    HANDLE(MPI_Datatype) :: absolute
    HANDLE(MPI_Comm) :: graph, children
    HANDLE(MPI_Request) :: requests(2)
    type(c_ptr) :: detached
    integer, volatile :: x, y
    integer(MPI_ADDRESS_KIND) :: place(1)
    HANDLE(MPI_Comm), parameter :: world = MPI_COMM_WORLD
    logical :: weighted
    character(1000) :: child(1)

    call MPI_Comm_rank(world, rank, e)
    call MPI_Comm_size(world, ranks, e)
    x = 21
    call MPI_Allreduce(MPI_IN_PLACE, x, 1, MPI_INTEGER, MPI_SUM, world, e)
    if (x /= 21 * ranks) error stop 'MPI_IN_PLACE'

    x = 7 + rank
    call MPI_Get_address(x, place(1), e)
    call MPI_Type_create_hindexed(1, [1], place, MPI_INTEGER, absolute, e)
    call MPI_Type_commit(absolute, e)
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, world, e)
    if (x /= 7) error stop 'MPI_BOTTOM'

    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0, e)
    call MPI_Bsend(x, 1, MPI_INTEGER, rank, 5, world, e)
    call MPI_Recv(y, 1, MPI_INTEGER, rank, 5, world, MPI_STATUS_IGNORE, e)
    call MPI_Buffer_detach(detached, bytes, e)
    if (any(transfer(MPI_STATUS_IGNORE, [0]) /= 0)) error stop 'MPI_STATUS_IGNORE'
    call MPI_Irecv(y, 1, MPI_INTEGER, rank, 5, world, requests(1), e)
    call MPI_Isend(x, 1, MPI_INTEGER, rank, 5, world, requests(2), e)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
    if (any(transfer(MPI_STATUSES_IGNORE, [0]) /= 0)) error stop 'MPI_STATUSES_IGNORE'

    call MPI_Dist_graph_create_adjacent(world, 1, [rank], MPI_UNWEIGHTED, 1, [rank], MPI_UNWEIGHTED, &
                                        MPI_INFO_NULL, .false., graph, e)
    call MPI_Dist_graph_neighbors_count(graph, incoming, outgoing, weighted, e)
    if (weighted) error stop 'MPI_UNWEIGHTED'
    call MPI_Comm_set_errhandler(graph, MPI_ERRORS_RETURN, e)
    call MPI_Dist_graph_create_adjacent(graph, 1, [rank], MPI_WEIGHTS_EMPTY, 1, [rank], MPI_WEIGHTS_EMPTY, &
                                        MPI_INFO_NULL, .false., children, e)
    if (e /= MPI_ERR_ARG) error stop 'MPI_WEIGHTS_EMPTY'

    call get_environment_variable('CHILD', child(1))
    MPI_ERRCODES_IGNORE = -1
    call MPI_Comm_spawn(child(1), MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, world, children, MPI_ERRCODES_IGNORE, e)
    call hear_no_arguments('MPI_ARGV_NULL')
    call MPI_Comm_spawn_multiple(1, child, MPI_ARGVS_NULL, [1], [MPI_INFO_NULL], 0, world, children, &
                                 MPI_ERRCODES_IGNORE, e)
    call hear_no_arguments('MPI_ARGVS_NULL')
    if (any(MPI_ERRCODES_IGNORE /= -1)) error stop 'MPI_ERRCODES_IGNORE'
contains
    subroutine hear_no_arguments(name)
        character(*) :: name
        call MPI_Bcast(x, 1, MPI_INTEGER, 0, children, e)
        if (x /= 0) error stop name
        call MPI_Comm_disconnect(children, e)
    end subroutine
end subroutine
