! `use mpi_f08`: what it has beyond `use mpi`, and the types that the two share.
module old_style
  use mpi
  implicit none
contains
  integer function tag_of(comm, status)
    type(MPI_Comm), intent(in) :: comm
    type(MPI_Status), intent(in) :: status
    integer :: integers(MPI_STATUS_SIZE), e
    type(MPI_Status) :: back
    call MPI_Status_f082f(status, integers, e)
    call MPI_Status_f2f08(integers, back, e)
    tag_of = merge(integers(MPI_TAG), -1, comm == MPI_Comm(MPI_COMM_WORLD) .and. back%MPI_TAG == status%MPI_TAG)
  end function
end module

module checks
  use, intrinsic :: iso_c_binding
  use mpi_f08
  use old_style, only: tag_of
  implicit none
  integer :: rank, ranks, next, previous, seen_code = 0
  integer, parameter :: large = MPI_COUNT_KIND, word = MPI_ADDRESS_KIND
contains
  subroutine check(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (.not. condition) error stop what
  end subroutine

  subroutine messages()
    integer, asynchronous :: received
    integer :: place
    integer(large) :: count
    type(MPI_Request) :: requests(2)
    type(MPI_Status) :: status, statuses(2)
    class(*), allocatable :: anything
    requests(1) = MPI_REQUEST_NULL
    received = -1
    call MPI_Irecv(received, 1_large, MPI_INTEGER, previous, 9, MPI_COMM_WORLD, requests(2))
    call MPI_Send(buf=rank, count=1, datatype=MPI_INTEGER, dest=next, tag=9, comm=MPI_COMM_WORLD)
    call MPI_Waitany(2, requests, place, status)
    call MPI_Get_count(status, MPI_INTEGER, count)
    call check(place == 2 .and. count == 1 .and. received == previous .and. status%MPI_SOURCE == previous, 'a message')
    call check(all(requests == MPI_REQUEST_NULL) .and. MPI_COMM_SELF /= MPI_COMM_WORLD, 'the comparisons')
    call check(tag_of(MPI_COMM_WORLD, status) == 9, 'the types in `use mpi`')
    call PMPI_Isend(rank, 1, MPI_INTEGER, rank, 4, MPI_COMM_WORLD, requests(1))
    call MPI_Irecv(received, 1, MPI_INTEGER, rank, 4, MPI_COMM_WORLD, requests(2))
    call MPI_Waitall(2, requests, statuses)
    call check(statuses(2)%MPI_TAG == 4 .and. received == rank, 'statuses')
    anything = MPI_COMM_SELF
    call check(storage_size(anything) == 32, 'a handle in a class(*)')
  end subroutine

  subroutine large_counts()
    type(MPI_Datatype) :: huge_type, types(1)
    integer(large) :: size, lengths(4), counts(1), position
    integer(word) :: addresses(1)
    integer :: small, integers(1), combiner, gathered(ranks), i
    character :: packed(16)
    call MPI_Type_contiguous(2_large**33, MPI_INTEGER, huge_type)
    call MPI_Type_size(huge_type, size)
    call MPI_Type_size(huge_type, small)
    call check(size == 2_large**35 .and. small == MPI_UNDEFINED, 'Type_size')
    call MPI_Type_get_envelope(huge_type, lengths(1), lengths(2), lengths(3), lengths(4), combiner)
    call MPI_Type_get_contents(huge_type, 0_large, 0_large, 1_large, 1_large, integers, addresses, counts, types)
    call check(all(lengths == [0, 0, 1, 1]) .and. counts(1) == 2_large**33 .and. types(1) == MPI_INTEGER, 'the contents')
    call MPI_Allgatherv(rank, 1_large, MPI_INTEGER, gathered, [(1_large, i = 1, ranks)], [(ranks - 1_word * i, i = 1, ranks)], &
                        MPI_INTEGER, MPI_COMM_WORLD)
    call check(all(gathered == [(ranks - i, i = 1, ranks)]), 'Allgatherv')
    position = 0
    packed = ' '
    call MPI_Pack_external('external32', 65, 1_large, MPI_INTEGER, packed(1:16:2), 8_large, position)
    call check(position == 4 .and. packed(7) == 'A' .and. packed(4) == ' ', 'Pack_external')
  end subroutine

  subroutine memory()
    type(c_ptr) :: allocated, detached
    character, pointer :: bytes(:)
    integer :: size
    call MPI_Alloc_mem(1000_word, MPI_INFO_NULL, allocated)
    call c_f_pointer(allocated, bytes, [1000])
    call MPI_Buffer_attach(bytes, 1000)
    call MPI_Buffer_detach(detached, size)
    call check(c_associated(detached, allocated) .and. size == 1000, 'Buffer_detach')
    call MPI_Free_mem(bytes)
    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0)
    call MPI_Buffer_detach(detached, size)
    call check(c_associated(detached, c_loc(MPI_BUFFER_AUTOMATIC)), 'MPI_BUFFER_AUTOMATIC')
  end subroutine

  subroutine append_digit(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer(large) :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    call c_f_pointer(invec, left, [len])
    call c_f_pointer(inoutvec, right, [len])
    if (datatype == MPI_INTEGER) right = left * 10 + right
  end subroutine

  subroutine note_error(comm, error_code)
    type(MPI_Comm) :: comm
    integer :: error_code
    if (comm == MPI_COMM_WORLD) seen_code = error_code
  end subroutine

  subroutine callbacks()
    type(MPI_Op) :: op
    type(MPI_Comm) :: copy
    type(MPI_Errhandler) :: handler
    integer :: number, key, e
    integer(word) :: value
    logical :: flag
    call MPI_Op_create_c(append_digit, .false., op)
    number = 2
    call MPI_Reduce_local(1, number, 1, MPI_INTEGER, op)
    call check(number == 12, 'a reduction')
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_word)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, -2_word**40)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy)
    call MPI_Comm_get_attr(copy, key, value, flag)
    call check(flag .and. value == -2_word**40, 'an attribute')
    call MPI_Comm_create_errhandler(note_error, handler)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler)
    call MPI_Send(number, 1, MPI_INTEGER, ranks, 0, MPI_COMM_WORLD, e)
    call check(e == MPI_ERR_RANK .and. seen_code == e, 'an error handler')
  end subroutine
end module

program main
  use checks
  implicit none
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  next = mod(rank + 1, ranks)
  previous = mod(rank + ranks - 1, ranks)
  call messages()
  call large_counts()
  call memory()
  call callbacks()
  call MPI_Finalize()
end program
