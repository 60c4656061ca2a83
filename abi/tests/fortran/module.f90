! `use mpi`: everything that Fortran passes differently from C.
module checks
  use mpi
  implicit none
  integer :: rank, ranks, next, previous, e, seen_code = 0, deleted = 0
  integer, parameter :: world = MPI_COMM_WORLD, word = MPI_ADDRESS_KIND
contains
  subroutine check(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (.not. condition) error stop what
  end subroutine

  subroutine partitions()
    integer, volatile :: sent(4), received(4)
    integer :: handles(2)
    logical :: flag
    call MPI_Psend_init(sent, 4, 1, MPI_INTEGER, next, 3, world, MPI_INFO_NULL, handles(1), e)
    call MPI_Precv_init(received, 2, 2, MPI_INTEGER, previous, 3, world, MPI_INFO_NULL, handles(2), e)
    call MPI_Startall(2, handles, e)
    sent = [1, 2, 3, 4] + rank
    call MPI_Pready_list(2, [3, 2], handles(1), e)
    flag = .false.
    do while (.not. flag .and. e == MPI_SUCCESS)
      call MPI_Parrived(handles(2), 1, flag, e)
    end do
    call check(flag .and. received(3) == previous + 3, 'Parrived')
    call MPI_Pready(0, handles(1), e)
    call MPI_Pready_range(1, 1, handles(1), e)
    call MPI_Waitall(2, handles, MPI_STATUSES_IGNORE, e)
    call check(all(received == [1, 2, 3, 4] + previous), 'a partitioned message')
    call MPI_Request_free(handles(1), e)
    call MPI_Request_free(handles(2), e)
  end subroutine

  subroutine requests()
    integer, volatile :: values(2)
    integer :: handles(3), statuses(MPI_STATUS_SIZE, 3), status(MPI_STATUS_SIZE), places(3), place, count, stale
    logical :: flag
    handles(1) = MPI_REQUEST_NULL
    call MPI_Irecv(values(1), 1, MPI_INTEGER, previous, 1, world, handles(2), e)
    call MPI_Recv_init(values(2), 1, MPI_INTEGER, previous, 2, world, handles(3), e)
    stale = handles(2)
    call MPI_Send(rank, 1, MPI_INTEGER, next, 1, world, e)
    call MPI_Waitany(3, handles, place, status, e)
    call check(place == 2 .and. handles(2) == MPI_REQUEST_NULL .and. status(MPI_TAG) == 1, 'Waitany')
    call MPI_Get_count(status, MPI_INTEGER, count, e)
    call check(count == 1 .and. values(1) == previous, 'Get_count')
    call MPI_Wait(stale, MPI_STATUS_IGNORE, e)
    call check(e == MPI_ERR_REQUEST, 'a stale request')
    call MPI_Start(handles(3), e)
    call MPI_Isend(rank, 1, MPI_INTEGER, next, 2, world, handles(1), e)
    call MPI_Waitall(2, handles, MPI_STATUSES_IGNORE, e)
    call MPI_Waitsome(3, handles, count, places, statuses, e)
    call check(count == 1 .and. places(1) == 3 .and. statuses(MPI_SOURCE, 1) == previous, 'Waitsome')
    call MPI_Testany(3, handles, place, flag, MPI_STATUS_IGNORE, e)
    call check(flag .and. place == MPI_UNDEFINED, 'Testany')
    call MPI_Request_free(handles(3), e)
    call check(all(handles == MPI_REQUEST_NULL), 'Request_free')
    call check(all(MPI_STATUS_IGNORE == 0) .and. all(MPI_STATUSES_IGNORE == 0), 'an ignored status was written')
  end subroutine

  subroutine strings()
    character(MPI_MAX_ERROR_STRING) :: text
    integer :: info, length
    logical :: flag
    call MPI_Info_create(info, e)
    call MPI_Info_set(info, '  key  ', ' two words ', e)
    text = repeat('x', len(text))
    call MPI_Info_get(info, 'other', 20, text, flag, e)
    call check(.not. flag .and. text(1:2) == 'xx', 'a missing key')
    length = 3
    call MPI_Info_get_string(info, 'key', length, text, flag, e)
    call check(flag .and. length == 9 .and. text == 'two', 'Info_get_string')
    call MPI_Info_free(info, e)
    call MPI_Comm_set_name(world, ' all of us   ', e)
    call MPI_Comm_get_name(world, text, length, e)
    call check(text == ' all of us' .and. length == 10, 'a name')
    call MPI_Error_string(MPI_ERR_TAG, text, length, e)
    call check(index(text, 'MPI_ERR_TAG') > 0 .and. length == len_trim(text), 'Error_string')
  end subroutine

  subroutine arrays_and_sentinels()
    integer, volatile :: number
    double precision, volatile :: real
    integer(word) :: places(2)
    integer :: both, grid, graph, sizes(2), coordinates(2), i, incoming, outgoing, mine(ranks), types(2), lengths(3)
    logical :: periodic(2), weighted
    number = rank + 7
    real = rank + 0.25d0
    call MPI_Get_address(number, places(1), e)
    call MPI_Get_address(real, places(2), e)
    call MPI_Type_create_struct(2, [1, 1], places, [MPI_INTEGER, MPI_DOUBLE_PRECISION], both, e)
    call MPI_Type_commit(both, e)
    call MPI_Bcast(MPI_BOTTOM, 1, both, 0, world, e)
    call check(number == 7 .and. abs(real - 0.25d0) <= 0, 'MPI_BOTTOM')
    call MPI_Type_get_contents(both, 3, 2, 2, lengths, places, types, e)
    call check(all(types == [MPI_INTEGER, MPI_DOUBLE_PRECISION]), 'Type_get_contents')
    call check(MPI_Aint_diff(MPI_Aint_add(places(1), 5_word), places(1)) == 5, 'Aint_add')
    call MPI_Type_free(both, e)
    call MPI_Sizeof(places, i, e)
    call check(i == 8, 'Sizeof')

    mine = rank
    call MPI_Alltoallw(MPI_IN_PLACE, [0], [0], [0], mine, [(1, i = 1, ranks)], [(4 * i, i = 0, ranks - 1)], &
                       [(MPI_INTEGER, i = 1, ranks)], world, e)
    call check(all(mine == [(i, i = 0, ranks - 1)]), 'Alltoallw')
    call MPI_Cart_create(world, 2, [ranks, 1], [.true., .false.], .false., grid, e)
    call MPI_Cart_get(grid, 2, sizes, periodic, coordinates, e)
    call check(all(periodic .eqv. [.true., .false.]) .and. coordinates(1) == rank, 'Cart_get')
    call MPI_Dist_graph_create_adjacent(world, 1, [previous], MPI_UNWEIGHTED, 1, [next], MPI_UNWEIGHTED, &
                                        MPI_INFO_NULL, .false., graph, e)
    call MPI_Dist_graph_neighbors_count(graph, incoming, outgoing, weighted, e)
    call check(.not. weighted, 'MPI_UNWEIGHTED')
    call MPI_Neighbor_alltoallw([rank], [1], [0_word], [MPI_INTEGER], mine, [1], [0_word], [MPI_INTEGER], graph, e)
    call check(mine(1) == previous, 'Neighbor_alltoallw')
    call MPI_Comm_free(graph, e)
    call MPI_Comm_free(grid, e)
    call check(grid == MPI_COMM_NULL, 'Comm_free')
  end subroutine

  subroutine append_digit(left, right, count, datatype)
    integer :: count, datatype, left(count), right(count)
    call check(datatype == MPI_INTEGER, 'the datatype of a reduction')
    right = left * 10 + right
  end subroutine

  subroutine copy_doubled(comm, key, state, value, copy, keep, code)
    integer :: comm, key, code
    integer(word) :: state, value, copy
    logical :: keep
    copy = value * state
    keep = comm == world .and. key /= MPI_KEYVAL_INVALID
    code = MPI_SUCCESS
  end subroutine

  subroutine count_deletion(comm, key, value, state, code)
    integer :: comm, key, code
    integer(word) :: value, state
    if (comm /= world .and. key /= MPI_KEYVAL_INVALID .and. value == state * 2_word**40) deleted = deleted + 1
    code = MPI_SUCCESS
  end subroutine

  subroutine note_error(comm, code)
    integer :: comm, code
    if (comm == world) seen_code = code
  end subroutine

  subroutine query(state, status, code)
    integer(word) :: state
    integer :: status(MPI_STATUS_SIZE), code
    status(MPI_TAG) = int(state)
    code = MPI_SUCCESS
  end subroutine

  subroutine release(state, code)
    integer(word) :: state
    integer :: code
    deleted = deleted + int(state)
    state = 0
    code = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, code)
    integer(word) :: state
    logical :: complete
    integer :: code
    code = merge(int(state), MPI_SUCCESS, complete)
  end subroutine

  subroutine callbacks()
    integer :: op, key, copy, handler, request, number, status(MPI_STATUS_SIZE)
    integer(word) :: value
    integer(word), volatile :: state
    logical :: flag
    call MPI_Op_create(append_digit, .false., op, e)
    number = 2
    call MPI_Reduce_local(1, number, 1, MPI_INTEGER, op, e)
    call check(number == 12, 'a reduction')
    call MPI_Op_free(op, e)
    call MPI_Comm_create_keyval(copy_doubled, count_deletion, key, 2_word, e)
    call MPI_Comm_set_attr(world, key, 2_word**40, e)
    call MPI_Comm_dup(world, copy, e)
    call MPI_Comm_get_attr(copy, key, value, flag, e)
    call MPI_Comm_free(copy, e)
    call check(flag .and. value == 2_word**41 .and. deleted == 1, 'an attribute')
    call MPI_Comm_get_attr(world, MPI_TAG_UB, value, flag, e)
    call check(flag .and. value >= 2**30 .and. value <= huge(0), 'MPI_TAG_UB')
    state = 10
    call MPI_Grequest_start(query, release, cancel, state, request, e)
    call MPI_Cancel(request, e)
    call check(e == MPI_SUCCESS, 'a generalized cancel')
    call MPI_Grequest_complete(request, e)
    call MPI_Wait(request, status, e)
    call check(status(MPI_TAG) == 10 .and. deleted == 11 .and. state == 0, 'a generalized request')
    call MPI_Comm_create_errhandler(note_error, handler, e)
    call MPI_Comm_set_errhandler(world, handler, e)
    call MPI_Send(number, 1, MPI_INTEGER, ranks, 0, world, e)
    call check(e == MPI_ERR_RANK .and. seen_code == e, 'an error handler')
  end subroutine
end module

program main
  use checks
  implicit none
  integer :: provided
  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, e)
  call MPI_Comm_rank(world, rank, e)
  call PMPI_Comm_size(comm=world, size=ranks, ierror=e)
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, e)
  next = mod(rank + 1, ranks)
  previous = mod(rank + ranks - 1, ranks)
  call requests()
  call partitions()
  call strings()
  call arrays_and_sentinels()
  call callbacks()
  call MPI_Finalize(e)
end program
