! Array sections with gaps, in every sort of call. -DF08 chooses mpi_f08.
#ifdef F08
#define HANDLE(kind) type(kind)
#define STATUS type(MPI_Status) :: status
#else
#define HANDLE(kind) integer
#define STATUS integer :: status(MPI_STATUS_SIZE)
#endif
module sections
#ifdef F08
  use mpi_f08
#else
  use mpi
#endif
  implicit none
  integer :: rank, ranks, next, previous, e
  HANDLE(MPI_Comm), parameter :: world = MPI_COMM_WORLD
contains
  subroutine check(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (.not. condition) error stop what
  end subroutine

  ! A cube in which no two elements, on any ranks, are equal.
  function cube(owner)
    integer :: owner, cube(6, 6, 6), i
    cube = reshape([(1000 * owner + i, i = 1, 216)], shape(cube))
  end function

  subroutine every_count()
    integer, asynchronous :: from(6, 6, 6), to(6, 6, 6)
    integer :: theirs(6, 6, 6), wanted(6, 6, 6), flat(24), count, received
    HANDLE(MPI_Request) :: requests(2)
    STATUS
    from = cube(rank)
    theirs = cube(previous)
    do count = 0, 24
      to = -1
      wanted = -1
      call MPI_Irecv(to(2:3, 6:1:-2, 1:4), 24, MPI_INTEGER, previous, 0, world, requests(1), e)
      call MPI_Isend(from(1:6:2, 2:5, 5:2:-3), count, MPI_INTEGER, next, 0, world, requests(2), e)
      call MPI_Wait(requests(1), status, e)
      call MPI_Wait(requests(2), MPI_STATUS_IGNORE, e)
      call MPI_Get_count(status, MPI_INTEGER, received, e)
      flat = reshape(theirs(1:6:2, 2:5, 5:2:-3), [24])
      flat(count + 1:) = -1
      wanted(2:3, 6:1:-2, 1:4) = reshape(flat, [2, 3, 4])
      call check(received == count .and. all(to == wanted), 'a count short of the section')
    end do
  end subroutine

  subroutine derived_types()
    type particle
      double precision :: mass
      integer :: label
    end type
    type(particle), asynchronous :: particles(6), others(6)
    integer, asynchronous :: from(40), to(40)
    integer :: i
    HANDLE(MPI_Datatype) :: thirds, mixed
    HANDLE(MPI_Request) :: requests(4)
    from = [(i, i = 1, 40)]
    to = 0
    particles = [(particle(i, 10 * i), i = 1, 6)]
    others = particle(0, 0)
    call MPI_Type_vector(3, 2, 3, MPI_INTEGER, thirds, e)
    call MPI_Type_commit(thirds, e)
    call MPI_Isend(from(1:40:2), 2, thirds, rank, 0, world, requests(1), e)
    call MPI_Type_free(thirds, e)
    call MPI_Irecv(to(1:36:3), 6, MPI_DOUBLE_PRECISION, rank, 0, world, requests(2), e)
    call MPI_Isend(particles%label, 6, MPI_INTEGER, rank, 1, world, requests(3), e)
    call MPI_Irecv(others(6:1:-1)%label, 24, MPI_BYTE, rank, 1, world, requests(4), e)
    call MPI_Waitall(4, requests, MPI_STATUSES_IGNORE, e)
    call check(all(to(1:36:3) == [1, 3, 7, 9, 13, 15, 17, 19, 23, 25, 29, 31]) .and. count(to /= 0) == 12, 'a vector')
    call check(all(others%label == [60, 50, 40, 30, 20, 10]) .and. all(others%mass <= 0), 'a component')
    call MPI_Type_create_struct(2, [1, 1], [0_8, 8_8], [MPI_DOUBLE_PRECISION, MPI_INTEGER], mixed, e)
    call MPI_Type_commit(mixed, e)
    call MPI_Isend(particles(2:6:2), 2, mixed, rank, 1, world, requests(1), e)
    call MPI_Irecv(to(1:40:2), 2, mixed, rank, 1, world, requests(2), e)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
    call check(all(to([5, 13]) == [20, 40]) .and. abs(transfer(to(9:11:2), 1d0) - 4) <= 0, 'a struct')
  end subroutine

  subroutine collectives()
    integer, asynchronous :: from(6, 6, 6), to(6, 6, 6), all_ranks(2, 2 * ranks), counts(2, ranks)
    integer :: wanted(6, 6, 6), base(6, 6, 6), i, round
    logical :: done
    HANDLE(MPI_Request) :: request
    from = cube(rank)
    base = cube(0) * ranks + 500 * ranks * (ranks - 1)
    to = -1
    wanted = -1
    wanted(2, 1:6:2, 3:4) = reshape(base(6:1:-1, 2, 2), [3, 2])
    call MPI_Allreduce(from(6:1:-1, 2, 2), to(2, 1:6:2, 3:4), 6, MPI_INTEGER, MPI_SUM, world, e)
    call check(all(to == wanted), 'two layouts in a reduction')
    to = -1
    call MPI_Iallreduce(from(6:1:-1, 2, 2), to(2, 1:6:2, 3:5), 6, MPI_INTEGER, MPI_SUM, world, request, e)
    to(2, 5, 5) = 7
    wanted(2, 5, 5) = 7
    done = .false.
    do while (.not. done)
      call MPI_Request_get_status(request, done, MPI_STATUS_IGNORE, e)
    end do
    call check(all(to == wanted), 'a nonblocking reduction that leaves the rest of its section alone')
    to = 0
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    call check(all(to == 0) .and. request == MPI_REQUEST_NULL, 'a result that was given already')

    call MPI_Allreduce_init(MPI_IN_PLACE, to(3, :, 1), 6, MPI_INTEGER, MPI_SUM, world, MPI_INFO_NULL, request, e)
    do round = 1, 3
      to = round
      call MPI_Start(request, e)
      call MPI_Wait(request, MPI_STATUS_IGNORE, e)
      call check(all(to(3, :, 1) == round * ranks) .and. all(to(2, :, 1) == round), 'a persistent reduction')
    end do
    call MPI_Request_free(request, e)

    all_ranks = -1
    counts = reshape([(1, 2 * i, i = 0, ranks - 1)], shape(counts))
    call MPI_Iallgatherv(rank, 1, MPI_INTEGER, all_ranks(2, :), counts(1, :), counts(2, :), MPI_INTEGER, world, request, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    call check(all(all_ranks(2, :) == [(i, -1, i = 0, ranks - 1)]) .and. all(all_ranks(1, :) == -1), 'Iallgatherv')
    to = 1
    call MPI_Reduce_local(from(1, :, 1), to(1, 1, :), 5, MPI_INTEGER, MPI_SUM, e)
    call check(all(to(1, 1, :) == [from(1, 1:5, 1) + 1, 1]), 'Reduce_local')
  end subroutine

  subroutine lasting_buffers()
    integer, asynchronous :: from(6, 6, 6), to(6, 6, 6), memory(6)
    integer :: theirs(6, 6, 6), round
    integer(8) :: places(2)
    HANDLE(MPI_Request) :: requests(2)
    HANDLE(MPI_Win) :: win
    call MPI_Psend_init(from(1:6:2, 1:2, 1), 2, 3, MPI_INTEGER, next, 0, world, MPI_INFO_NULL, requests(1), e)
    call MPI_Precv_init(to(1, 1, :), 3, 2, MPI_INTEGER, previous, 0, world, MPI_INFO_NULL, requests(2), e)
    do round = 1, 2
      call MPI_Startall(2, requests, e)
      from = cube(rank + round)
      theirs = cube(previous + round)
      call MPI_Pready_range(0, 1, requests(1), e)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
      call check(all(to(1, 1, :) == reshape(theirs(1:6:2, 1:2, 1), [6])), 'partitions')
    end do
    call MPI_Request_free(requests(1), e)
    call MPI_Request_free(requests(2), e)

    memory = 1
    call MPI_Win_create(memory, 24_8, 4, MPI_INFO_NULL, world, win, e)
    call MPI_Win_fence(0, win, e)
    call MPI_Accumulate(from(2, :, 3), 6, MPI_INTEGER, next, 0_8, 6, MPI_INTEGER, MPI_SUM, win, e)
    call MPI_Win_fence(0, win, e)
    call MPI_Get(to(4, 6:1:-1, 4), 6, MPI_INTEGER, next, 0_8, 6, MPI_INTEGER, win, e)
    call MPI_Win_fence(0, win, e)
    call check(all(memory == theirs(2, :, 3) + 1) .and. all(to(4, 6:1:-1, 4) == from(2, :, 3) + 1), 'a window')
    call MPI_Win_free(win, e)
    call MPI_Get_address(to(2, 2:6, 1), places(1), e)
    call MPI_Get_address(to(2, 2, 1), places(2), e)
    call check(places(1) == places(2), 'the address of a section')
  end subroutine

  subroutine refusals()
    integer, asynchronous :: numbers(1000)
    HANDLE(MPI_Request) :: request
    HANDLE(MPI_Win) :: win
    call MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN, e)
    call MPI_Irecv(numbers(1:10:2), 6, MPI_INTEGER, rank, 0, world, request, e)
    call check(e == MPI_ERR_COUNT, 'a count beyond the section')
    call MPI_Irecv(numbers(1:10:2), 5, MPI_INTEGER, ranks, 0, world, request, e)
    call check(e == MPI_ERR_RANK, 'a bad rank')
    call MPI_Ibcast(numbers(1:10:2), 5, MPI_INTEGER, ranks, world, request, e)
    call check(e == MPI_ERR_ROOT, 'a bad root')
    call MPI_Win_create(numbers(1:10:2), 20_8, 4, MPI_INFO_NULL, world, win, e)
    call check(e == MPI_ERR_BUFFER, 'a window with gaps')
  end subroutine
end module

program main
  use sections
  implicit none
  call MPI_Init(e)
  call MPI_Comm_rank(world, rank, e)
  call MPI_Comm_size(world, ranks, e)
  call check(MPI_SUBARRAYS_SUPPORTED .and. MPI_ASYNC_PROTECTS_NONBLOCKING, 'what the module promises')
  next = mod(rank + 1, ranks)
  previous = mod(rank + ranks - 1, ranks)
  call every_count()
  call derived_types()
  call collectives()
  call lasting_buffers()
  call refusals()
  call MPI_Finalize(e)
end program
