! Built with MPICH's modules, or with -DHEADER its mpif.h, or with -DF08 its mpi_f08. -DMAIN makes it a program.
#ifdef F08
#define HANDLE(kind) type(kind)
#define SOURCE(status) status%MPI_SOURCE
#else
#define HANDLE(kind) integer
#define SOURCE(status) status(MPI_SOURCE)
#endif
subroutine use_sentinels() bind(c)
#ifdef F08
    use mpi_f08
    implicit none
    type(MPI_Status) :: status
#else
#ifdef HEADER
    implicit none
    include 'mpif.h'
#else
    use mpi
    implicit none
#endif
    integer :: status(MPI_STATUS_SIZE)
#endif
    integer :: e, rank, ranks, total, key, n
    integer, asynchronous :: out(6), in(6)
    integer(MPI_ADDRESS_KIND) :: value
    HANDLE(MPI_Comm) :: copy
    HANDLE(MPI_Request) :: requests(2)
    HANDLE(MPI_File) :: file
    character(MPI_MAX_LIBRARY_VERSION_STRING) :: text
    logical :: found

    call MPI_Get_library_version(text, n, e)
    if (text(1:7) /= 'Headway' .or. len_trim(text) /= n) error stop 'another library'
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
    total = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
    if (total /= ranks * (ranks + 1) / 2) error stop 'in place'
    out = [1, 2, 3, 4, 5, 6]
    in = 0
    call MPI_Send(out, 1, MPI_INTEGER, rank, 7, MPI_COMM_WORLD, e)
    call MPI_Recv(in, 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, status, e)
    if (SOURCE(status) /= rank) error stop 'status'
    call MPI_Recv(in, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
    if (SOURCE(MPI_STATUS_IGNORE) /= 0) error stop 'an ignored status'
#ifdef F08
    call MPI_Irecv(in(2:6:2), 3, MPI_INTEGER, rank, 8, MPI_COMM_WORLD, requests(2), e)
#else
    call MPI_Irecv(in(2), 1, MPI_INTEGER, rank, 8, MPI_COMM_WORLD, requests(2), e)
    in(4) = 5
    in(6) = 6
#endif
    requests(1) = MPI_REQUEST_NULL
    call MPI_Send(out(4:), merge(3, 1, in(4) == 0), MPI_INTEGER, rank, 8, MPI_COMM_WORLD, e)
    call MPI_Waitany(2, requests, n, MPI_STATUS_IGNORE, e)
    if (n /= 2 .or. requests(2) /= MPI_REQUEST_NULL .or. any(in /= [1, 4, 0, 5, 0, 6])) error stop 'requests'

    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_IO, value, found, e)
    if (.not. found .or. value /= MPI_ANY_SOURCE) error stop 'a predefined attribute'
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, value, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 42_MPI_ADDRESS_KIND, e)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
    call MPI_Comm_get_attr(copy, key, value, found, e)
    call MPI_Comm_free(copy, e)
    if (value /= 42 .or. copy /= MPI_COMM_NULL) error stop 'an attribute'
    call MPI_File_open(MPI_COMM_WORLD, 'no/such/file', MPI_MODE_RDONLY, MPI_INFO_NULL, file, e)
    if (e /= MPI_ERR_NO_SUCH_FILE) error stop 'an error class'
end subroutine

#ifdef MAIN
program main
    integer :: e
    interface
        subroutine use_sentinels() bind(c)
        end subroutine
    end interface
    call MPI_Init(e)
    call use_sentinels()
    call MPI_Finalize(e)
end program
#endif
